package publish

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// defaultTimeTravel is the time travel window of a dataset that does not set one.
const defaultTimeTravel = 7 * 24 * time.Hour

// Holdings describe the rows that a table, its change logs and its archives have for some keys.
type Holdings struct {
	warehouse.Holders
	Held []warehouse.Held

	Stored   table.Stored
	Location string
	// TimeTravel has the time travel windows of the dataset and of its staging dataset, for each of them that exists.
	TimeTravel map[string]time.Duration
	// HasRowPolicies means that a query may not have seen all of the table's rows.
	HasRowPolicies bool
	// Refusal says why the table itself was not searched, although it may hold the keys.
	Refusal     *problem.Error
	BytesBilled int64
}

// FindHoldings looks for up to limit of the chosen keys. Unlike Open, it needs only the table's __key__ and __namespace__ columns to be
// intact.
func FindHoldings(ctx context.Context, w *warehouse.Warehouse, stored table.Table, chosen warehouse.Erased, limit int) (h Holdings, err error) {
	refs := []bqname.Ref{stored.Ref}
	for _, log := range stored.Views.Logs {
		refs = append(refs, stored.Ref.Staging(log.Name))
	}
	for _, name := range stored.Views.Archives {
		refs = append(refs, stored.Ref.Staging(name))
	}
	found := make([]*bigquery.TableMetadata, len(refs))
	err = parallel.Do(
		func() error {
			return parallel.Each(ctx, refs, func(ctx context.Context, i int, ref bqname.Ref) (err error) {
				found[i], err = w.Find(ctx, ref)
				return err
			})
		},
		func() (err error) { h.TimeTravel, err = timeTravelOf(ctx, w, stored.Ref); return err },
	)
	if err != nil {
		return h, err
	}
	d := &Destination{Metadata: found[0], warehouse: w, stored: stored}
	if err := h.addTable(ctx, d); err != nil {
		return h, err
	}
	for i, metadata := range found[1:] {
		if metadata == nil {
			continue
		}
		d.site = cmp.Or(d.site, metadata)
		if backing := (warehouse.Table{Ref: refs[i+1], Columns: metadata.Schema}); i < len(stored.Views.Logs) {
			h.Logs = append(h.Logs, backing)
		} else {
			h.Archives = append(h.Archives, backing)
		}
	}
	if d.site == nil {
		return h, nil
	}
	for held, err := range query[warehouse.Held](ctx, d, h.Find(chosen, limit), int64(limit)) {
		if err != nil {
			return h, err
		}
		h.Held = append(h.Held, held)
	}
	h.Location, h.BytesBilled = d.site.Location, d.BytesBilled
	return h, nil
}

// addTable adds the table itself to the holdings, if it belongs to the source and can be searched. Any other table of that name is left
// alone.
func (h *Holdings) addTable(ctx context.Context, d *Destination) error {
	if d.Metadata == nil {
		return nil
	}
	err := d.checkOwner(ctx)
	owner, labelled := d.Metadata.Labels[warehouse.OwnerLabel]
	switch foreign := problem.Is(err, problem.Conflict); {
	case foreign && (labelled && owner != d.stored.Source.ID() || !d.has(schema.ColKey)):
		return nil // it is clearly not a copy of this source's table
	case foreign:
		h.Refusal = problem.New(problem.Conflict, problem.From(err).Message, fmt.Sprintf(
			"If it is a restored copy of this kind's table, give it the label %s:%s. Otherwise rename it.", warehouse.OwnerLabel, d.stored.Source.ID()))
		return nil
	case err != nil:
		return err
	case d.has(schema.ColKey) && d.has(schema.ColNamespace):
		h.Table, h.Stored, d.site = d.Table(), StoredOf(d.Metadata), d.Metadata
		h.HasRowPolicies, err = d.warehouse.HasRowAccessPolicies(ctx, d.stored.Ref)
	case d.Metadata.NumRows > 0:
		h.Refusal = problem.New(problem.Conflict, fmt.Sprintf("table %s lacks %s or %s, so its rows cannot be told apart", d.stored.Ref, schema.ColKey, schema.ColNamespace),
			"Drop the table; the next sync makes it again.")
	}
	return err
}

func timeTravelOf(ctx context.Context, w *warehouse.Warehouse, ref bqname.Ref) (map[string]time.Duration, error) {
	windows := map[string]time.Duration{}
	for _, in := range []bqname.Ref{ref, ref.Staging("")} {
		dataset, err := w.FindDataset(ctx, in)
		if err != nil {
			return nil, err
		}
		if dataset != nil {
			windows[in.Project+":"+in.Dataset] = cmp.Or(dataset.MaxTimeTravel, defaultTimeTravel)
		}
	}
	return windows, nil
}
