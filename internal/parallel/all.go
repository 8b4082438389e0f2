package parallel

import (
	"context"
	"errors"
)

// All is Each for items that must not hold each other up: it visits every item, and joins the errors in their order.
func All[T any](ctx context.Context, items []T, visit func(ctx context.Context, item T) error) error {
	errs := make([]error, len(items))
	_ = Each(ctx, items, func(ctx context.Context, i int, item T) error {
		errs[i] = visit(ctx, item)
		return nil
	})
	return errors.Join(errs...)
}
