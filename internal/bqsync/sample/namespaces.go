package sample

import (
	"context"
	"slices"
	"sync"

	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

// OthersProbed is the most namespaces that OthersHolding looks in.
const OthersProbed = 64

// Resolve lists the namespaces of a scope. For a scope of all namespaces, it returns at least the default one.
func Resolve(ctx context.Context, reader source.Reader, scope table.Namespaces) ([]string, error) {
	if !scope.All {
		return scope.Names, nil
	}
	listed, err := reader.Namespaces(ctx)
	if len(listed) == 0 {
		listed = []string{""}
	}
	return listed, err
}

// Holding returns up to enough of the namespaces in which the kind has entities.
func Holding(ctx context.Context, reader source.Reader, namespaces []string, enough int) (found []string, err error) {
	for some := range slices.Chunk(namespaces, parallel.Limit) {
		holds := make([]bool, len(some))
		err := parallel.Each(ctx, some, func(ctx context.Context, i int, namespace string) (err error) {
			holds[i], err = reader.Exists(ctx, namespace)
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, namespace := range some {
			if holds[i] {
				found = append(found, namespace)
			}
		}
		if len(found) >= enough {
			return found[:enough], nil
		}
	}
	return found, nil
}

// OthersHolding returns the labels of a few namespaces outside scope in which the kind has entities. more reports whether it left some
// namespaces unchecked.
func OthersHolding(ctx context.Context, reader source.Reader, scope table.Namespaces) (labels []string, more bool, err error) {
	const named = 3
	some, err := reader.SomeNamespaces(ctx, OthersProbed+len(scope.Names)+1)
	if err != nil {
		return nil, false, err
	}
	others := slices.DeleteFunc(some, scope.Has)
	found, err := Holding(ctx, reader, others[:min(len(others), OthersProbed)], named)
	return table.Named(found...).Labels(), len(others) > OthersProbed, err
}

// Kinds lists the kinds that the namespaces have, sorted.
func Kinds(ctx context.Context, reader source.Reader, namespaces []string) ([]string, error) {
	var mu sync.Mutex
	var all []string
	err := parallel.Each(ctx, namespaces, func(ctx context.Context, _ int, namespace string) error {
		kinds, err := reader.Kinds(ctx, namespace)
		mu.Lock()
		defer mu.Unlock()
		all = slices.Compact(slices.Sorted(slices.Values(append(all, kinds...))))
		return err
	})
	return all, err
}
