package bqsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/problem"
)

// checked is a request that can be accepted, with what was learned on the way.
type checked struct {
	request  runstate.Request
	source   runstate.Source
	settings runstate.Settings
	rules    *schema.Rules

	table     *runstate.Table // nil if the table is new to this source
	published *schema.Schema
	target    *bigquery.TableMetadata // nil if BigQuery has none
}

// together runs the steps at once and returns the error of the first, in the order given, that fails.
func together(steps ...func() error) error {
	errs := make([]error, len(steps))
	var group sync.WaitGroup
	for i, step := range steps {
		group.Go(func() { errs[i] = step() })
	}
	group.Wait()
	return cmp.Or(errs...)
}

// check finds everything that is wrong with a request before anything is written.
func (s *Service) check(ctx context.Context, request runstate.Request) (*checked, error) {
	request.Table.Table = cmp.Or(request.Table.Table, TableName(request.Kind))
	if err := cmp.Or(checkSourceNames(request), s.checkDestination(request.Table)); err != nil {
		return nil, err
	}
	c, ref := &checked{request: request}, request.Table
	// Most tables use the default queue, so that is checked before the table's own is known.
	likelyQueue := s.queueOf(request.Settings)
	var queueErr error
	err := together(
		func() error { queueErr = s.backends.Queues.Check(ctx, likelyQueue); return nil },
		func() (err error) { c.table, c.published, err = s.backends.State.Table(ctx, ref); return err },
		func() error { return s.backends.Warehouse.CheckDataset(ctx, ref, s.config.BigQueryLocation) },
		func() (err error) { c.target, err = s.backends.Warehouse.Find(ctx, ref); return err },
	)
	if err != nil {
		return nil, err
	}
	c.source = s.sourceOf(request, c.table)
	bound := runstate.Table{Ref: ref}
	if c.table != nil {
		bound = *c.table
		if c.table.Source != c.source {
			c.table, c.published = nil, nil
		}
	}
	if err := c.bind(&bound); err != nil {
		return nil, err
	}
	c.settings = bound.Settings
	if c.rules, err = rulesOf(c.settings); err != nil {
		return nil, err
	}
	if err := c.checkSettings(); err != nil {
		return nil, err
	}
	err = together(
		func() error {
			if queue := s.queueOf(c.settings); queue != likelyQueue {
				return s.backends.Queues.Check(ctx, queue)
			}
			return queueErr
		},
		func() error { return s.checkOwner(ctx, ref, c.target, c.source, c.table) },
		func() error { return s.checkSourceExists(ctx, c) },
	)
	if err != nil {
		return nil, err
	}
	return c, s.checkLayout(ctx, c)
}

// bind applies the request to its table's record.
func (c *checked) bind(table *runstate.Table) error {
	if table.Source != c.source && table.Source.Kind != "" {
		if c.target != nil || table.Current != nil {
			return problem.New(problem.Conflict, fmt.Sprintf("table %s mirrors %s", table.Ref, describe(table.Source)),
				"Pass table= with an unused name, or drop the table first.")
		}
		// What was excluded stays so: leaking by default is the worse surprise.
		*table = runstate.Table{Ref: table.Ref, Settings: runstate.Settings{Exclude: table.Settings.Exclude}}
	}
	table.Source, table.Settings = c.source, table.Settings.After(c.request)
	if !c.request.ReadOnly() {
		table.Namespaces = table.Namespaces.With(c.request.Namespaces)
	}
	if len(table.Namespaces.Names) > maxNamedNamespaces {
		return problem.BadParameter("namespace", fmt.Sprintf("the table already holds %d named namespaces", maxNamedNamespaces), "Use namespace=*.")
	}
	return nil
}

const maxNamedNamespaces = 3000

func (c *checked) checkSettings() error {
	request, settings := c.request, c.settings
	switch {
	case settings.Incremental && settings.UpdatedField == "":
		return problem.BadParameter("updatedField", "mode=incremental needs it", "Name an indexed property that every write changes.")
	case settings.Incremental && c.rules.Excludes(settings.UpdatedField):
		return problem.BadParameter("updatedField", "it is excluded, so the table has nothing to compare it with",
			"Narrow exclude, or pass reset=updatedField.")
	case request.Rebuild && settings.KeepsDeleted() && c.target != nil:
		return problem.BadParameter("rebuild", "the rows that deletes=keep has kept cannot be read again",
			"Sync into a new table, or pass reset=deletes to let them go.")
	case request.Verify && (c.table == nil || c.target == nil && !request.Repair):
		return problem.New(problem.NotFound, fmt.Sprintf("there is no synced table %s to verify", request.Table), "Sync the kind first.")
	case request.System == runstate.DynamoDB &&
		(settings.Incremental || request.Verify || request.Keys != nil || request.Database != "" || !request.DefaultScope || request.MaxReads != nil):
		return problem.BadParameter("source", "a DynamoDB table is only ever synced whole",
			"Leave out namespace, database, keys, maxReads and mode=incremental.")
	}
	return nil
}

// checkSourceExists keeps a misspelt kind from making an empty table. One that was synced may be empty.
func (s *Service) checkSourceExists(ctx context.Context, c *checked) error {
	if c.source.System == runstate.DynamoDB {
		if !slices.Contains(s.backends.DynamoDBTables, c.source.Kind) {
			return problem.New(problem.Forbidden, fmt.Sprintf("parameter kind: %s is not an allowed source", describe(c.source)),
				"Add it to the service's DYNAMODB_SOURCE_TABLES; DynamoDB is off without MESSAGING_TABLE_PREFIX.")
		}
		_, _, err := s.backends.DynamoDB.Describe(ctx, c.source.Kind)
		return err
	}
	if c.table != nil {
		return nil
	}
	return s.checkKindExists(ctx, c.source, c.request.Namespaces)
}

func (s *Service) checkKindExists(ctx context.Context, of runstate.Source, scope runstate.Namespaces) error {
	const suggestions = 3
	reader := s.reader(of)
	namespaces, err := resolve(ctx, reader, scope)
	if err != nil {
		return err
	}
	if found, err := holding(ctx, reader, namespaces, 1); err != nil || len(found) > 0 {
		return err
	}
	message, remedy := fmt.Sprintf("parameter kind: %s has no entities", describe(of)), "Check the name, the namespace and the database."
	if !scope.All {
		message += " in namespace " + namespaceLabel(namespaces[0])
		others, _, err := otherNamespacesHolding(ctx, reader, scope)
		if err != nil {
			return err
		}
		if len(others) > 0 {
			return problem.New(problem.NotFound, message+", but has some in "+strings.Join(others, ", "), "Pass namespace=NAME or namespace=*.")
		}
	}
	kinds, err := s.kindsIn(ctx, of.Database, namespaces[:min(len(namespaces), probesAtOnce)])
	if err != nil {
		return err
	}
	if nearest := problem.Nearest(of.Kind, kinds, suggestions); len(nearest) > 0 {
		message += fmt.Sprintf("; the nearest kinds are %q", nearest)
	}
	return problem.New(problem.NotFound, message, remedy)
}
