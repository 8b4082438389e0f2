package admit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/spelling"
)

// The checks in this file keep a misspelt kind or namespace from creating an empty table.

func (c *checked) checkSource(ctx context.Context, intended plan.Plan) error {
	if intended.Choice == plan.ByExport {
		return c.checkFollows(intended)
	}
	return parallel.Do(
		func() error { return c.checkKindAndNamespaces(ctx, intended) },
		func() error { return c.checkUpdatedField(ctx, intended) },
	)
}

// checkKindAndNamespaces refuses a kind or a namespace that has no entities. It allows one that the table has synced before, because its
// entities may all have been deleted.
func (c *checked) checkKindAndNamespaces(ctx context.Context, intended plan.Plan) error {
	t, request := c.in.Table, c.in.Request
	if request.Child {
		return nil
	}
	filed := c.in.Dataset.Under(request.File)
	fresh := request.Settings.Namespaces.Without(knownNamespaces(t))
	if entry, _ := filed.Entry(t.Ref); request.File != nil {
		fresh = entry.Values.Namespaces.Without(knownNamespaces(t).With(table.Named(c.in.Dataset.FiledNamespaces(t).Names...)))
	}
	if t.Settings.Namespaces.All && request.Keys != nil {
		fresh = table.Namespaces{}
	}
	if len(fresh.Names) > 0 && len(fresh.Names) <= parallel.Limit {
		held, err := sample.Holding(ctx, c.reader, fresh.Names, len(fresh.Names))
		if err != nil || len(held) == len(fresh.Names) {
			return err
		}
	}
	if err := checkNamespacesExist(ctx, c.reader, fresh, c.destination.Namespaces); err != nil {
		return err
	}
	if entry, known := filed.Entry(t.Ref); c.in.Traits.Queries && (request.Scheduled || known && !entry.Retired || t.IsPublished() || !t.Settings.Namespaces.IsEmpty() || t.Current != nil || c.destination.Target.Rows > 0) {
		return nil
	}
	return checkKindExists(ctx, c.reader, c.source, intended.Scope())
}

// knownNamespaces returns the default namespace, and those that earlier requests have named or synced for the table.
func knownNamespaces(t table.Table) table.Namespaces {
	return table.Named(slices.Concat([]string{""}, t.Settings.Namespaces.Names, slices.Collect(maps.Keys(t.Published.Synced)))...)
}

// checkNamespacesExist refuses a namespace that the database does not have, unless withRows, which may be nil, lists it.
func checkNamespacesExist(ctx context.Context, reader source.Reader, named table.Namespaces, withRows func(context.Context) (table.Namespaces, error)) error {
	if len(named.Names) == 0 {
		return nil
	}
	existing, err := reader.Namespaces(ctx)
	if err != nil {
		return err
	}
	missing := named.Without(table.Named(existing...))
	if !missing.IsEmpty() && withRows != nil {
		synced, err := withRows(ctx)
		if err != nil {
			return err
		}
		missing = missing.Without(synced)
	}
	if missing.IsEmpty() {
		return nil
	}
	message := fmt.Sprintf("parameter namespace: the database has no namespace %q", missing.Names[0])
	message += spelling.Hint(missing.Names[0], table.Named(existing...).Labels(), "namespace")
	return problem.New(problem.NotFound, message, "Check the name and the database. A namespace exists once it has an entity.")
}

func checkKindExists(ctx context.Context, reader source.Reader, of table.Source, scope table.Namespaces) error {
	if scope.All { // most kinds are in one of the first few namespaces, so try those before listing all
		if found, _, err := sample.OthersHolding(ctx, reader, table.Namespaces{}); err != nil || len(found) > 0 {
			return err
		}
	}
	namespaces, err := sample.Resolve(ctx, reader, scope)
	if err != nil {
		return err
	}
	if found, err := sample.Holding(ctx, reader, namespaces, 1); err != nil || len(found) > 0 {
		return err
	}
	message := fmt.Sprintf("parameter kind: %s has no entities", of)
	if !scope.All {
		message += fmt.Sprintf(" in namespace %.300s", strings.Join(scope.Labels(), ", "))
		others, _, err := sample.OthersHolding(ctx, reader, scope)
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return problem.New(problem.NotFound, message+", but has some in "+strings.Join(others, ", "), "Pass namespace=NAME or namespace=*.")
		}
	}
	kinds, err := sample.Kinds(ctx, reader, namespaces[:min(len(namespaces), parallel.Limit)])
	if err != nil {
		return err
	}
	message += spelling.Hint(of.Kind, slices.DeleteFunc(kinds, runstate.IsStateKind), "kind")
	return problem.New(problem.NotFound, message, "Check the name, the namespace and the database.")
}
