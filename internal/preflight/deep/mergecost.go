package deep

import (
	"context"
	"fmt"
	"log/slog"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// A mergeBill is what a job's statistics say of a MERGE from one small staging table.
type mergeBill struct {
	target            int64 // the table's size before it
	processed, billed int64
	reserved          bool // it ran on slots that are paid for by the hour
}

func (t *trial) billMerge(ctx context.Context, id warehouse.JobID, target int64) error {
	job, err := t.Plain.BigQuery.JobFromIDLocation(ctx, id.ID, id.Location)
	if err != nil {
		return err
	}
	bill := mergeBill{target: target}
	if statistics := job.LastStatus().Statistics; statistics != nil {
		bill.reserved = statistics.ReservationID != ""
		if query, ok := statistics.Details.(*bigquery.QueryStatistics); ok {
			bill.processed, bill.billed = query.TotalBytesProcessed, query.TotalBytesBilled
		}
	}
	slog.InfoContext(ctx, "preflight measured a MERGE", "tableBytes", target, "bytesProcessed", bill.processed, "bytesBilled", bill.billed)
	return bill.judge()
}

// judge checks the bill against the documented formula: the columns read plus the target's size, with a minimum for each
// of the two tables. A small table is billed that minimum, so only the bytes processed show how a large one would be
// billed.
func (b mergeBill) judge() error {
	const remedy = "Runs would cost more than their estimates. Go by the bigQueryBytes of real runs, and report it."
	const leastBilled = 2 * price.LeastBytesBilled
	staged := b.target / 10 // far more than the few small rows that are staged, even if they repeat
	switch {
	case b.target < paddedEntities*paddingBytes:
		return inconclusive{fmt.Sprintf("BigQuery gave the table's size as %d bytes, which is less than it held", b.target), "Try again."}
	case b.processed == 0 || b.billed == 0 && !b.reserved:
		return inconclusive{"the job's statistics do not say what it processed and billed", "Compare a real run's estimate with the project's bill."}
	case b.processed > 2*b.target+staged:
		return disproved(remedy, "a MERGE into a table of %d bytes processed %d, which is more than twice the table", b.target, b.processed)
	case b.billed > leastBilled && !b.reserved:
		return disproved(remedy, "a MERGE of two small tables billed %d bytes, where the minimum for both is %d", b.billed, leastBilled)
	}
	return nil
}
