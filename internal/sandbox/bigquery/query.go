package bigquery

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

const maxParameters = 10000

func checkQuery(q *bq.JobConfigurationQuery) error {
	switch {
	case q.UseLegacySql == nil || *q.UseLegacySql:
		return errUnimplemented("legacy SQL, which is the default: set useLegacySql to false")
	case q.CreateSession, q.TableDefinitions != nil:
		return errUnimplemented("sessions and external tables in queries")
	case q.SchemaUpdateOptions != nil:
		return errUnimplemented("schemaUpdateOptions")
	case !slices.Contains([]string{"", "WRITE_EMPTY", "WRITE_APPEND", "WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA"}, q.WriteDisposition):
		return errInvalid("Invalid value for writeDisposition: %s", q.WriteDisposition)
	case len(q.QueryParameters) > maxParameters:
		return errInvalid("A query may have at most %d parameters", maxParameters)
	}
	return nil
}

// A plan is a translated statement and the tables that it names, itself or through views.
type plan struct {
	*dialect.Statement
	job           *job
	tables, views map[tableID]*tableUse
	target        tableID
	tx            *transaction // nil until begin is called
}

func newPlan(j *job) *plan {
	return &plan{job: j, tables: map[tableID]*tableUse{}, views: map[tableID]*tableUse{}}
}

type tableUse struct {
	dialect.Table
	table   *table
	version schemaVersion
	meta    *bq.Table

	// What the job's snapshot holds.
	seen        contents
	rows, bytes int64
}

// use finds a table that a job is about to read or change.
func (s *Server) use(j *job, id tableID) (*tableUse, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.findDatasetIn(id.datasetID, j.location); err != nil {
		return nil, err
	}
	t, err := s.findTable(id)
	if err != nil {
		return nil, err
	}
	version := t.current()
	return &tableUse{table: t, version: version, meta: t.meta, Table: dialect.Table{
		Relation: t.relation, Fields: version.fields, PartitionedBy: partitioningOf(t.meta).column, Read: make([]bool, len(version.fields)),
	}}, nil
}

func (j *job) defaultDataset() datasetID {
	fallback := cmp.Or(j.config.Query.DefaultDataset, &bq.DatasetReference{})
	return datasetID{cmp.Or(fallback.ProjectId, j.id.project), fallback.DatasetId}
}

func resolve(path []string, fallback datasetID) (tableID, error) {
	if isMetadataView(path) {
		id, _ := describedBy(path, fallback)
		return id, errInvalidQuery("The views of %s cannot be changed", informationSchema)
	}
	id := tableID{fallback, path[len(path)-1]}
	if len(path) > 1 {
		id.dataset = path[len(path)-2]
	}
	if len(path) > 2 {
		id.project = strings.Join(path[:len(path)-2], ".") // a domain-scoped project has dots
	}
	if strings.HasSuffix(id.table, "*") {
		return id, errUnimplemented("wildcard tables")
	}
	if id.dataset == "" {
		return id, errInvalid("Table %q must be qualified with a dataset (e.g. dataset.table).", id.table)
	}
	return id, nil
}

// inferLocation returns the location of the first dataset that a job names.
func (s *Server) inferLocation(j *job) string {
	var first tableID
	if j.config.Copy != nil {
		first = tableIDOf(j.config.Copy.DestinationTable)
	} else if to := j.config.Query.DestinationTable; to != nil {
		first = tableIDOf(to)
	} else {
		params, _ := paramsOf(j.config.Query.QueryParameters) // the job itself reports errors
		stmt, _ := dialect.Translate(j.sql(), params, func(path []string) (*dialect.Table, error) {
			first, _ = resolve(path, j.defaultDataset())
			return nil, context.Canceled
		})
		if stmt != nil && stmt.Target != nil {
			first, _ = resolve(stmt.Target, j.defaultDataset())
		}
	}
	if region, ok := first.region(); ok {
		return region
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if d, err := s.findDataset(first.datasetID); err == nil {
		return d.meta.Location
	}
	return defaultLocation
}

// locate finds a table in a job's location.
func (s *Server) locate(j *job, id tableID) (*table, schemaVersion, error) {
	s.mu.Lock()
	_, err := s.findDatasetIn(id.datasetID, j.location)
	s.mu.Unlock()
	if err != nil {
		return nil, schemaVersion{}, err
	}
	return s.lookUp(id)
}

// catalog resolves names, and notes in the plan what they stand for.
func (s *Server) catalog(p *plan, fallback datasetID) dialect.Catalog {
	return func(path []string) (*dialect.Table, error) {
		if isMetadataView(path) {
			return s.describe(p.job, path, fallback)
		}
		id, err := resolve(path, fallback)
		if err != nil {
			return nil, err
		}
		if known := cmp.Or(p.tables[id], p.views[id]); known != nil {
			return &known.Table, nil
		}
		use, err := s.use(p.job, id)
		switch {
		case err != nil:
			return nil, err
		case use.table.isView:
			use.View, p.views[id] = s.viewOf(p, id, use.meta.View.Query), use
		case len(use.Fields) == 0:
			return nil, errInvalidQuery("Table %s does not have a schema.", id)
		default:
			p.tables[id] = use
		}
		return &use.Table, nil
	}
}

// prepare translates a job's statement.
func (s *Server) prepare(j *job) (*plan, error) {
	params, err := paramsOf(j.config.Query.QueryParameters)
	if err != nil {
		return nil, err
	}
	p := newPlan(j)
	p.Statement, err = dialect.Translate(j.sql(), params, s.catalog(p, j.defaultDataset()))
	if err == nil && p.Target != nil {
		p.target, err = resolve(p.Target, j.defaultDataset())
	}
	if err == nil && p.Type != "SELECT" && j.config.Query.DestinationTable != nil {
		err = errInvalid("Cannot set destination table in jobs with DML or DDL statements")
	}
	if err == nil {
		err = cmp.Or(p.checkKey(), p.checkPartitionFilters())
	}
	return p, err
}

// begin gives a plan its snapshot. The caller ends p.tx.
func (s *Server) begin(p *plan) (err error) {
	p.tx, err = s.snapshot(slices.Collect(maps.Values(p.tables))...)
	return err
}

// checkKey refuses an encryption key on a statement that has no use for it.
func (p *plan) checkKey() error {
	key := keyName(p.job.config.Query.DestinationEncryptionConfiguration)
	switch {
	case key == "" || p.Type == "SELECT":
	case p.isDDL():
		return errInvalidQuery("Cannot set kms key name in jobs with DDL statements")
	case key != keyName(p.tables[p.target].meta.EncryptionConfiguration):
		return errInvalidQuery("The job's encryption key is not that of table %s", p.target)
	}
	return nil
}

func keyName(config *bq.EncryptionConfiguration) string {
	return cmp.Or(config, &bq.EncryptionConfiguration{}).KmsKeyName
}

func (p *plan) checkPartitionFilters() error {
	for id, use := range p.tables {
		if use.meta.RequirePartitionFilter && slices.ContainsFunc(use.Scans, func(scan *dialect.Scan) bool { return scan.Filter == "" }) {
			return errInvalidQuery("Cannot query over table '%s' without a filter over column(s) '%s' that can be used for partition elimination", id, use.PartitionedBy)
		}
	}
	return nil
}

func (p *plan) isDDL() bool {
	return p.SQL == "" || strings.HasPrefix(p.Type, "CREATE")
}

func (p *plan) isDML() bool { return p.Type != "SELECT" && !p.isDDL() }

func (s *Server) dryRun(ctx context.Context, j *job) (outcome, error) {
	p, err := s.prepare(j)
	if err == nil {
		err = s.begin(p)
	}
	if err != nil {
		return outcome{}, err
	}
	defer p.tx.end()
	if p.SQL != "" {
		if err := p.tx.exec(ctx, "DESCRIBE "+p.SQL); err != nil {
			return outcome{}, p.explain(err)
		}
	}
	stats, err := p.bill(ctx)
	if err != nil {
		return outcome{}, err
	}
	stats.TotalBytesBilled = 0
	return outcome{query: stats}, nil
}

func (s *Server) runQuery(ctx context.Context, j *job, early *changes) (outcome, error) {
	p, err := s.prepare(j)
	if err != nil {
		return outcome{}, err
	}
	if p.isDML() {
		release, err := p.tables[p.target].table.locks.takeTurn(ctx)
		if err != nil {
			return outcome{}, err
		}
		defer release()
	}
	if err := s.begin(p); err != nil {
		return outcome{}, err
	}
	defer p.tx.end()
	var out outcome
	if out.query, err = p.bill(ctx); err != nil {
		return outcome{}, err
	}
	if limit := j.config.Query.MaximumBytesBilled; limit > 0 && out.query.TotalBytesBilled > limit {
		return outcome{}, apiError(http.StatusBadRequest, "bytesBilledLimitExceeded", "Query exceeded limit for bytes billed: %d. %d or higher required.", limit, out.query.TotalBytesBilled)
	}
	if !j.recorded && p.Type != "CREATE_VIEW" { // define records a view's query
		j.recorded = true
		s.record(p, Statement{SQL: j.sql(), Parameters: j.config.Query.QueryParameters})
	}
	switch {
	case p.Type == "SELECT":
		out.result, err = s.runSelect(ctx, p, out.query.Schema)
	case p.isDDL():
		err = s.runDDL(ctx, p)
	default:
		err = s.runDML(ctx, p, early, out.query)
	}
	if err != nil {
		return outcome{query: &bq.JobStatistics2{StatementType: p.Type}}, p.explain(err)
	}
	return out, nil
}
