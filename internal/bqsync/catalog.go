package bqsync

import (
	"context"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source/datastore"
	"github.com/kindsync/kindsync/internal/parallel"
)

// catalogNamespaces bounds what a catalog costs in an app with many tenants.
const catalogNamespaces = 32

// A Catalog lists what there is to sync in one database.
type Catalog struct {
	Kinds          []CatalogKind
	MoreNamespaces bool // the database has namespaces that are not listed
}

// A CatalogKind is one kind in one namespace.
type CatalogKind struct {
	Namespace, Kind string
	// Entities and Bytes are from Datastore's statistics, and -1 without them.
	Entities, Bytes int64
}

// Catalog lists the app's kinds by namespace, then name.
func (s *Service) Catalog(ctx context.Context, database string) (*Catalog, error) {
	reader := s.datastore.Reader(database, "")
	namespaces, err := reader.SomeNamespaces(ctx, catalogNamespaces+1)
	if err != nil {
		return nil, err
	}
	listed := make([][]CatalogKind, min(len(namespaces), catalogNamespaces))
	err = parallel.Each(ctx, namespaces[:len(listed)], func(ctx context.Context, i int, namespace string) error {
		var kinds []string
		var statistics []datastore.Statistic
		err := parallel.Do(
			func() (err error) { kinds, err = reader.Kinds(ctx, namespace); return err },
			func() (err error) { statistics, err = reader.KindStatistics(ctx, &namespace); return err },
		)
		for _, kind := range slices.DeleteFunc(kinds, runstate.IsStateKind) {
			entry := CatalogKind{Namespace: namespace, Kind: kind, Entities: -1, Bytes: -1}
			if j := slices.IndexFunc(statistics, func(s datastore.Statistic) bool { return s.Kind == kind }); j >= 0 {
				entry.Entities, entry.Bytes = statistics[j].Count, statistics[j].Bytes
			}
			listed[i] = append(listed[i], entry)
		}
		return err
	})
	return &Catalog{Kinds: slices.Concat(listed...), MoreNamespaces: len(namespaces) > len(listed)}, err
}
