package deep

import (
	"context"
	"fmt"
	"log/slog"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/preflight"
)

const (
	listedEntities = 20
	// fewestListed is how many results are needed to tell one read for each query from one read for each result.
	fewestListed = 5
)

// A counter is an entity with one indexed property.
type counter struct {
	N int64 `datastore:"n"`
}

func (t *trial) key(part string, id int64) *datastore.Key {
	return datastore.IDKey(t.probe.Kind(part), id, nil)
}

// put writes entities of a part, by ID.
func put[Entity any](ctx context.Context, t *trial, part string, entities map[int64]Entity) error {
	var keys []*datastore.Key
	var values []*Entity
	for id, entity := range entities {
		keys, values = append(keys, t.key(part, id)), append(values, &entity)
	}
	_, err := t.Plain.State.PutMulti(ctx, keys, values)
	return err
}

// readEarlierValue takes a read time between two writes, and scans at it as a run would.
func (t *trial) readEarlierValue(ctx context.Context) error {
	const earlier, later = 1, 2
	reader, err := t.Datastore.Open(t.Plain.Config.StateDatabase, t.probe.Kind(readTimePart))
	if err != nil {
		return err
	}
	if err := put(ctx, t, readTimePart, map[int64]counter{1: {earlier}}); err != nil {
		return err
	}
	readTime, err := reader.Now(ctx)
	if err != nil {
		return err
	}
	if err := put(ctx, t, readTimePart, map[int64]counter{1: {later}, 2: {later}}); err != nil {
		return err
	}
	seen, err := scanCounters(ctx, reader.At(readTime))
	if err == nil && (len(seen) != 1 || seen[0] != earlier) {
		return disproved("A table would not be a snapshot of its kind. Check that the database is Firestore in Datastore mode, and report it if so.",
			"a scan at a read time gave the values %v, where the kind then held [%d]", seen, earlier)
	}
	return err
}

func scanCounters(ctx context.Context, reader source.Reader) (values []int64, err error) {
	scan, err := reader.Read(source.Part{})
	if err != nil {
		return nil, err
	}
	for !scan.Done() {
		page, err := scan.Next(ctx, source.LookupSize)
		if err != nil {
			return nil, err
		}
		for _, wire := range page.Entities {
			result, err := source.Decode(wire)
			if err != nil {
				return nil, err
			}
			values = append(values, result.GetEntity().GetProperties()["n"].GetIntegerValue())
		}
		page.Release()
	}
	return values, nil
}

// A queryBill is what Query Explain says of a query. It is zero if it says nothing.
type queryBill struct{ results, reads int64 }

// explainListings asks what the two queries of an incremental run bill, and what a scan of the same entities does.
func (t *trial) explainListings(ctx context.Context) error {
	entities := map[int64]counter{}
	for id := range int64(listedEntities) {
		entities[id+1] = counter{id}
	}
	if err := put(ctx, t, listingPart, entities); err != nil {
		return err
	}
	all := datastore.NewQuery(t.probe.Kind(listingPart))
	var bills [3]queryBill
	for i, query := range []*datastore.Query{all, all.KeysOnly(), all.Project("n").Order("n")} {
		result, err := t.Plain.State.GetAllWithOptions(ctx, query, new([]counter), datastore.ExplainOptions{Analyze: true})
		if err != nil {
			return fmt.Errorf("explain a query: %w", err)
		}
		if metrics := result.ExplainMetrics; metrics != nil && metrics.ExecutionStats != nil {
			bills[i] = queryBill{metrics.ExecutionStats.ResultsReturned, metrics.ExecutionStats.ReadOperations}
		}
	}
	slog.InfoContext(ctx, "preflight measured listings", "entities", listedEntities,
		"scanReads", bills[0].reads, "keysReads", bills[1].reads, "stampsReads", bills[2].reads)
	return judgeListings(bills[0], bills[1], bills[2])
}

// judgeListings checks that each listing bills one read. It trusts Query Explain only if the scan is billed a read for each entity.
func judgeListings(scan, keys, stamps queryBill) error {
	switch {
	case min(scan.results, keys.results, stamps.results) < fewestListed:
		return inconclusive{"Query Explain gave no figures, or figures for too few results", preflight.TryAgain}
	case scan.reads < scan.results:
		return inconclusive{fmt.Sprintf("Query Explain says that reading %d entities billed %d reads, so its figures are not the bill", scan.results, scan.reads),
			"Compare an incremental run's billedReads with the database's usage in the console."}
	case max(keys.reads, stamps.reads) > 1:
		return disproved("Incremental runs and verifications would cost more than they report. Check that the database is in Datastore mode, and report it if so.",
			"listing %d keys billed %d reads, and listing %d values of a property billed %d; estimates count one for each listing",
			keys.results, keys.reads, stamps.results, stamps.reads)
	}
	return nil
}
