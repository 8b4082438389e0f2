package bigquery

import (
	"cmp"
	"strings"
	"time"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

// The methods in this file expect their caller to hold Server.mu.

type datasetID struct{ project, dataset string }

func (id datasetID) String() string { return id.project + ":" + id.dataset }

func (id datasetID) sameButForCase(other datasetID) bool {
	return id.project == other.project && strings.EqualFold(id.dataset, other.dataset)
}

type tableID struct {
	datasetID
	table string
}

func (id tableID) String() string { return id.datasetID.String() + "." + id.table }

// path is the name as GoogleSQL writes it.
func (id tableID) path() string { return id.project + "." + id.dataset + "." + id.table }

func (id tableID) reference() *bq.TableReference {
	return &bq.TableReference{ProjectId: id.project, DatasetId: id.dataset, TableId: id.table}
}

func tableIDOf(ref *bq.TableReference) tableID {
	return tableID{datasetID{ref.ProjectId, ref.DatasetId}, ref.TableId}
}

type dataset struct {
	meta   *bq.Dataset // replaced, never changed in place
	tables map[string]*table
}

func (d *dataset) id() datasetID {
	return datasetID{d.meta.DatasetReference.ProjectId, d.meta.DatasetReference.DatasetId}
}

// table returns the table that a name stands for, or nil.
func (d *dataset) table(name string) *table {
	if d.meta.IsCaseInsensitive {
		for other, t := range d.tables {
			if strings.EqualFold(other, name) {
				return t
			}
		}
	}
	return d.tables[name]
}

// A table is a BigQuery table or view. Its rows are in a DuckDB table, which this package calls its relation.
type table struct {
	id     tableID
	isView bool
	locks  *tableLocks

	// Guarded by Server.mu.
	meta        *bq.Table       // replaced, never changed in place
	schemas     []schemaVersion // oldest first
	policy      *bq.Policy
	rowPolicies []*bq.RowAccessPolicy
	updates     []time.Time
	insertedAt  time.Time // of the last insertAll
	pending     []batch   // accepted, but not in DuckDB yet
	hidden      []hiddenBatch
	rows, bytes int64 // without pending; written under locks.store too
	gone        bool

	// Guarded by locks.store.
	relation string         // its name in DuckDB; written under Server.mu too
	stored   *schemaVersion // nil until the relation exists
	damage   error          // set permanently if accepted rows could not be loaded
	contents
}

// contents describe what a table's relation holds.
type contents struct {
	// replacements counts the times that the relation was replaced, and loads the times that
	// appended rows were added. DML compares them to learn what has changed since its snapshot.
	replacements, loads int
	columnBytes         []int64 // nil when the data has changed since it was measured
}

func (c *contents) replaced(columnBytes []int64) {
	c.replacements, c.columnBytes = c.replacements+1, columnBytes
}

type schemaVersion struct {
	since  time.Time
	schema *bq.TableSchema
	fields []dialect.Field
}

func (t *table) current() schemaVersion { return t.schemas[len(t.schemas)-1] }

// schemaAt returns the schema in force at a time, or the first one.
func (t *table) schemaAt(at time.Time) schemaVersion {
	i := len(t.schemas) - 1
	for i > 0 && t.schemas[i].since.After(at) {
		i--
	}
	return t.schemas[i]
}

func (t *table) pendingSize() (rows, bytes int64) {
	for _, b := range t.pending {
		rows, bytes = rows+b.rows, bytes+b.bytes
	}
	return rows, bytes
}

func (s *Server) findDataset(id datasetID) (*dataset, error) {
	d := s.datasets[id]
	for other, candidate := range s.datasets {
		if d == nil && candidate.meta.IsCaseInsensitive && other.sameButForCase(id) {
			d = candidate
		}
	}
	if d == nil {
		return nil, errNotFound("Dataset", id)
	}
	now := time.Now().UnixMilli()
	for _, t := range d.tables {
		if expiry := t.meta.ExpirationTime; expiry != 0 && expiry <= now {
			s.discard(t)
		}
	}
	return d, nil
}

// findDatasetIn also requires the dataset to be in a job's location.
func (s *Server) findDatasetIn(id datasetID, location string) (*dataset, error) {
	d, err := s.findDataset(id)
	if err == nil && !strings.EqualFold(d.meta.Location, location) {
		return nil, errNotFound("Dataset", locatedDataset{id, location})
	}
	return d, err
}

type locatedDataset struct {
	id       datasetID
	location string
}

func (d locatedDataset) String() string {
	return d.id.String() + " was not found in location " + d.location
}

func (s *Server) findTable(id tableID) (*table, error) {
	d, err := s.findDataset(id.datasetID)
	if err != nil {
		return nil, err
	}
	if t := d.table(id.table); t != nil {
		return t, nil
	}
	return nil, errNotFound("Table", id)
}

// createTable checks meta, takes it over and adds the table.
func (s *Server) createTable(id tableID, meta *bq.Table) (*table, error) {
	d, err := s.findDataset(id.datasetID)
	if err != nil {
		return nil, err
	}
	if meta.View == nil {
		d.applyDefaults(meta)
		err = inheritCollation(meta, nil)
	}
	if err := cmp.Or(err, checkTable(id, meta)); err != nil {
		return nil, err
	}
	if d.table(id.table) != nil {
		return nil, errDuplicate("Table", id)
	}
	return s.addTable(d, tableID{d.id(), id.table}, meta), nil
}

func (s *Server) addTable(d *dataset, id tableID, meta *bq.Table) *table {
	now := time.Now()
	if lifetime := d.lifetimeOf(meta); lifetime > 0 {
		meta.ExpirationTime = now.UnixMilli() + lifetime
	}
	t := &table{
		id: id, isView: meta.View != nil, locks: s.locksOf(id), relation: s.unique("t"), updates: []time.Time{now}, policy: &bq.Policy{Etag: "ACAB"},
		meta: &bq.Table{CreationTime: now.UnixMilli(), Location: d.meta.Location},
	}
	s.revise(t, *meta)
	d.tables[id.table] = t
	return t
}

// revise replaces a table's metadata, except for what only the service sets.
func (s *Server) revise(t *table, meta bq.Table) {
	now := time.Now()
	meta.Kind, meta.Type, meta.Id, meta.TableReference = "bigquery#table", "TABLE", t.id.String(), t.id.reference()
	if t.isView {
		meta.Type = "VIEW"
	}
	meta.CreationTime, meta.Location = t.meta.CreationTime, t.meta.Location
	meta.Etag, meta.LastModifiedTime = s.unique("etag"), uint64(now.UnixMilli())
	if meta.Schema != t.meta.Schema {
		t.schemas = append(t.schemas, schemaVersion{now, meta.Schema, fieldsOf(meta.Schema.Fields)})
	}
	t.meta = &meta
}

func (s *Server) discard(t *table) {
	if t.gone {
		return
	}
	delete(s.datasets[t.id.datasetID].tables, t.id.table)
	t.gone, t.pending, t.hidden = true, nil, nil
	s.discarded = append(s.discarded, t)
	s.requestChores()
}
