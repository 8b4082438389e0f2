package dynamodb

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

const (
	// deletesPerTransaction leaves one of a transaction's 100 items for the counter.
	deletesPerTransaction = 99
	// bytesPerTransaction is about what a partition writes in a second, and far below a transaction's 4 MB.
	bytesPerTransaction = 512 << 10

	stillDeleting = "deletion_started_at = :started"
)

var errDeletedByAnother = errors.New("another call has finished the deletion")

// A deletion removes one chat's rows in the order in which it is given them.
//
// Each of its transactions requires the counter to have the same deletion_started_at. A slow call therefore cannot harm
// a new chat that took the name after another call finished.
type deletion struct {
	*store
	chat    string
	started string // the counter's deletion_started_at

	pending      []target
	pendingBytes int
	removedAny   bool
	// needsScan means that a message does not name its marker, so the table has to be scanned for it. The transaction
	// that removes the message records that on the counter.
	needsScan bool
}

func (d *deletion) remove(ctx context.Context, table string, k key, bytes int) error {
	// Two messages share a client ID if it was used again after its marker expired.
	if slices.Contains(d.pending, target{table: table, key: k}) {
		return nil
	}
	if len(d.pending) == deletesPerTransaction || d.pendingBytes+bytes > bytesPerTransaction {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	d.pending, d.pendingBytes = append(d.pending, target{table: table, key: k}), d.pendingBytes+bytes
	return nil
}

func (d *deletion) flush(ctx context.Context) error {
	switch {
	case len(d.pending) == 0:
		return nil
	case d.needsScan:
		return d.commitPending(ctx, "SET marker_scan = if_not_exists(marker_scan, :value)", markerScan{}.text())
	}
	return d.commitPending(ctx, "SET deletion_started_at = :value", d.started)
}

// commitPending removes the pending rows, and updates the counter with an expression that uses :value.
func (d *deletion) commitPending(ctx context.Context, update, value string) error {
	tx := &transaction{writes: []types.TransactWriteItem{{Update: &types.Update{
		TableName: &d.messages, Key: counterKey(d.chat).item(), UpdateExpression: &update, ConditionExpression: new(stillDeleting),
		ExpressionAttributeValues: item{":started": text(d.started), ":value": text(value)},
	}}}}
	for _, t := range d.pending {
		tx.delete(t.table, t.key)
	}
	d.removedAny = d.removedAny || len(d.pending) > 0
	d.pending, d.pendingBytes = nil, 0
	return d.commitMarked(ctx, tx)
}

func (d *deletion) removeCounter(ctx context.Context) error {
	return d.commitMarked(ctx, &transaction{writes: []types.TransactWriteItem{{Delete: &types.Delete{
		TableName: &d.messages, Key: counterKey(d.chat).item(),
		ConditionExpression: new(stillDeleting), ExpressionAttributeValues: item{":started": text(d.started)},
	}}}})
}

// commitMarked commits a transaction whose first write has the condition stillDeleting.
func (d *deletion) commitMarked(ctx context.Context, tx *transaction) error {
	return d.turns.retry(ctx, counterKey(d.chat), messageAttempts, func() error {
		err := d.commit(ctx, tx)
		if failedCondition(err, 0) {
			return errDeletedByAnother
		}
		return err
	})
}
