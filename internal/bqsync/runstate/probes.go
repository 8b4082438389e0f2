package runstate

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

const (
	probeKind = KindPrefix + "probe"
	// probePrefix starts a probe's ID, and so the names of its kinds, which no caller may sync.
	probePrefix = KindPrefix + "preflight_"
)

// A Probe is the kinds and tables that the service makes to check itself. It is
// stored before any of them and deleted after them, so a sweep can find what a crash leaves.
type Probe struct {
	ID      string     `json:"id"`
	Dataset bqname.Ref `json:"dataset"`
	Parts   []string   `json:"parts"` // each has a kind in the state database, and may have a table
	// Expires is when nothing can be working on it any more.
	Expires time.Time `json:"expires"`
}

// NewProbeID returns an unused name that suits a kind, a table and a dataset.
func NewProbeID() string { return probePrefix + strings.ToLower(rand.Text()[:16]) }

func (p *Probe) key() *datastore.Key { return datastore.NameKey(probeKind, p.ID, nil) }

func (*Probe) indexed() []datastore.Property { return nil }

// Kind names a part's kind.
func (p *Probe) Kind(part string) string { return p.ID + "_" + part }

// Table names a part's table.
func (p *Probe) Table(part string) bqname.Ref {
	return bqname.Ref{Project: p.Dataset.Project, Dataset: p.Dataset.Dataset, Table: p.Kind(part)}
}

// OwnsDataset reports whether the dataset was made for the probe.
func (p *Probe) OwnsDataset() bool { return p.Dataset.Dataset == p.ID }

// isProbe goes by the source and not by the table's name, which a caller could choose.
func isProbe(t *table.Table) bool {
	return t.Source.System == "" && strings.HasPrefix(t.Source.Kind, probePrefix)
}

// PutProbe stores a probe and binds its tables to its kinds. state names the Store's own project and database.
func (s *Store) PutProbe(ctx context.Context, p *Probe, state table.Source) error {
	records := []record{p}
	for _, part := range p.Parts {
		state.Kind = p.Kind(part)
		records = append(records, &tableRecord{table.Table{Ref: p.Table(part), Source: state}})
	}
	return s.updateRepeatably(ctx, func(tx transaction) error { return tx.put(records...) })
}

// ExpiredProbes returns the probes that should be gone by now.
func (s *Store) ExpiredProbes(ctx context.Context) ([]*Probe, error) {
	probes, err := query[*Probe](ctx, s, datastore.NewQuery(probeKind))
	return slices.DeleteFunc(probes, func(p *Probe) bool { return time.Now().Before(p.Expires) }), err
}

// DeleteProbeEntities empties the kind of a probe's part.
func (s *Store) DeleteProbeEntities(ctx context.Context, p *Probe, part string) error {
	keys, err := s.keysOf(ctx, datastore.NewQuery(p.Kind(part)))
	if err != nil {
		return err
	}
	return s.delete(ctx, keys)
}

// DeleteProbe removes the records of a probe, of its tables and of their runs, which have ended.
func (s *Store) DeleteProbe(ctx context.Context, p *Probe, runs []*Run) error {
	if err := s.deleteRuns(ctx, runs); err != nil {
		return err
	}
	var keys []*datastore.Key
	for _, part := range p.Parts {
		keys = append(keys, keyOf(tableKind, p.Table(part)), keyOf(schemaKind, p.Table(part)))
	}
	if err := s.delete(ctx, keys); err != nil {
		return err
	}
	return s.delete(ctx, []*datastore.Key{p.key()})
}
