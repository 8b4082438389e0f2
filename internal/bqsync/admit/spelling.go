package admit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A case-insensitive dataset ignores letter case in its own name and in its tables' names. The service stores its records by exact name, so
// this file changes a request's names to the spelling that the records use.

// located is a request's table, with its stored records and its BigQuery metadata.
type located struct {
	ref      bqname.Ref
	stored   runstate.Records
	metadata *bigquery.TableMetadata
}

// locate finds a request's table. named is false if the caller gave no table, in which case the request has the kind's default table name.
func (g *Gate) locate(ctx context.Context, request plan.Request, named bool) (located, error) {
	var dataset *bigquery.DatasetMetadata
	var found located
	err := parallel.Do(
		func() (err error) {
			dataset, err = g.Warehouse.CheckDataset(ctx, request.Table, g.Config.BigQueryLocation)
			return err
		},
		func() (err error) { found, err = g.lookUp(ctx, request.Table); return err },
	)
	if err != nil || !ignoresCase(dataset) {
		return found, err
	}
	ref := request.Table
	if !request.Child && !request.Probe { // the service has already chosen the names for those
		if ref, err = g.spellAsRecorded(ctx, request, named, dataset); err != nil {
			return found, err
		}
	}
	if ref != found.ref {
		found, err = g.lookUp(ctx, ref)
	}
	if err != nil || found.stored.HasTable() || found.metadata == nil {
		return found, err
	}
	if actual, ok := bqname.Parse(found.metadata.FullID); ok && actual.Table != ref.Table {
		ref.Table = actual.Table
		return g.lookUp(ctx, ref)
	}
	return found, nil
}

func (g *Gate) lookUp(ctx context.Context, ref bqname.Ref) (located, error) {
	found := located{ref: ref}
	err := parallel.Do(
		func() (err error) { found.stored, err = g.State.Records(ctx, ref); return err },
		func() (err error) { found.metadata, err = g.Warehouse.Find(ctx, ref); return err },
	)
	return found, err
}

func (g *Gate) spellAsRecorded(ctx context.Context, request plan.Request, named bool, dataset *bigquery.DatasetMetadata) (bqname.Ref, error) {
	tables, err := g.State.Tables(ctx)
	if err != nil {
		return request.Table, err
	}
	ref, err := spellDataset(request.Table, dataset, tables)
	tables = tablesIn(ref, tables)
	if names := namesOf(tables); named {
		ref.Table = names.Spell(ref.Table)
	} else {
		ref.Table = names.Claim(request.Kind)
	}
	namesakes := slices.DeleteFunc(tables, func(t *table.Table) bool { return bqname.Fold(t.Ref.Table) != bqname.Fold(ref.Table) })
	return ref, cmp.Or(err, checkOneRecordEach(namesakes))
}

func ignoresCase(dataset *bigquery.DatasetMetadata) bool {
	return dataset != nil && dataset.IsCaseInsensitive
}

func tablesIn(ref bqname.Ref, tables []*table.Table) []*table.Table {
	return slices.DeleteFunc(slices.Clone(tables), func(t *table.Table) bool { return t.Ref.WholeDataset() != ref.WholeDataset() })
}

// spellDataset returns ref with the dataset's name spelt as in its tables' records or, if there are none, as in BigQuery.
func spellDataset(ref bqname.Ref, dataset *bigquery.DatasetMetadata, tables []*table.Table) (bqname.Ref, error) {
	var first *table.Table
	for _, t := range tables {
		switch {
		case t.Ref.Project != ref.Project || !strings.EqualFold(t.Ref.Dataset, ref.Dataset):
		case first == nil || first.Forgotten && !t.Forgotten:
			first = t
		case !t.Forgotten && t.Ref.Dataset != first.Ref.Dataset:
			return ref, spelledTwice("dataset", first.Ref, t.Ref)
		}
	}
	if first != nil {
		ref.Dataset = first.Ref.Dataset
	} else if name := dataset.FullID[strings.LastIndex(dataset.FullID, ":")+1:]; strings.EqualFold(name, ref.Dataset) {
		ref.Dataset = name
	}
	return ref, nil
}

// checkOneRecordEach refuses a table that is followed under two spellings, each with restrictions of its own.
func checkOneRecordEach(tables []*table.Table) error {
	seen := map[string]bqname.Ref{}
	for _, t := range tables {
		if t.Forgotten {
			continue
		}
		name := bqname.Fold(t.Ref.Table)
		if other, twice := seen[name]; twice {
			return spelledTwice("table", other, t.Ref)
		}
		seen[name] = t.Ref
	}
	return nil
}

func spelledTwice(what string, a, b bqname.Ref) error {
	return problem.New(problem.Conflict, fmt.Sprintf("the dataset ignores letter case, so %s and %s name the same %s, but each has its own settings", a, b, what),
		"Call /bq/table/forget for one of them. Then sync again, with any exclude, include, hash and deletes=keep that /tables showed for it.")
}

// TableNames assigns table names to kinds within one dataset.
type TableNames struct {
	taken map[string]takenName // by folded name; nil if letter case matters
}

type takenName struct{ name, kind string }

// TableNames returns the names that are in use in the dataset. The caller can add more with Claim.
func (d *Dataset) TableNames() TableNames {
	if !d.IgnoresCase {
		return TableNames{}
	}
	return namesOf(d.Tables)
}

func namesOf(tables []*table.Table) TableNames {
	n := TableNames{taken: map[string]takenName{}}
	for _, t := range tables {
		if _, taken := n.taken[bqname.Fold(t.Ref.Table)]; !taken || !t.Forgotten {
			n.taken[bqname.Fold(t.Ref.Table)] = takenName{t.Ref.Table, t.Source.Kind}
		}
	}
	return n
}

// Spell returns a table name in the letter case that the dataset already uses for it.
func (n TableNames) Spell(name string) string { return cmp.Or(n.taken[bqname.Fold(name)].name, name) }

// Claim returns the name of a kind's table. If two kinds would share a name, the first keeps it and the second gets a suffix.
func (n TableNames) Claim(kind string) string {
	name, suffixed := bqname.OfKind(kind), bqname.Suffixed(kind)
	if n.taken == nil {
		return name
	}
	holder, taken := n.taken[bqname.Fold(name)]
	if holder.kind != kind && (taken || n.taken[bqname.Fold(suffixed)].kind == kind) {
		name = suffixed
	}
	if _, taken := n.taken[bqname.Fold(name)]; !taken {
		n.taken[bqname.Fold(name)] = takenName{name, kind}
	}
	return n.Spell(name)
}
