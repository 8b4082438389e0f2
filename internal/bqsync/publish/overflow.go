package publish

import (
	"context"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// overflowNames is the most properties that an export view looks for in overflow.
const overflowNames = 1000

// Overflowing lists the properties that are in the overflow of some row.
func (d *Destination) Overflowing(ctx context.Context) (names []string, err error) {
	if !d.has(schema.ColOverflow) || d.Target.Rows == 0 {
		return nil, nil
	}
	for row, err := range query[warehouse.OverflowName](ctx, d, warehouse.OverflowNames(d.stored.Ref, overflowNames), overflowNames) {
		if err != nil {
			return nil, err
		}
		names = append(names, row.Property())
	}
	slices.Sort(names)
	return names, nil
}
