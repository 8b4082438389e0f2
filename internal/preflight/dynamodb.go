package preflight

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/kindsync/kindsync/internal/problem"
)

const (
	chatTablesCheck   = "DynamoDB chat tables"
	mirroredListCheck = "DynamoDB mirrored tables"
)

// DynamoDB holds the calls that check DynamoDB, which is in use when MESSAGING_TABLE_PREFIX is set.
type DynamoDB struct {
	ProbeChats  func(context.Context) error
	ProbeSource func(ctx context.Context, table string) error
	// Mirrored lists the DynamoDB tables that the service syncs to BigQuery.
	Mirrored func(context.Context) ([]string, error)
}

// useDynamoDB checks the chat tables, and scans each table that is synced or is in DYNAMODB_SOURCE_TABLES. It scans no
// others, because the chat store alone does not need that permission.
func (c Checker) useDynamoDB(ctx context.Context) []Check {
	mirrored, err := c.DynamoDB.Mirrored(ctx)
	tables := slices.Compact(slices.Sorted(slices.Values(slices.Concat(mirrored, c.Config.DynamoDBSourceTables))))
	checks := make([]Check, 1+len(tables))
	var group sync.WaitGroup
	group.Go(func() { checks[0] = judgeAWS(chatTablesCheck, c.DynamoDB.ProbeChats(ctx)) })
	for i, table := range tables {
		group.Go(func() { checks[1+i] = judgeAWS("DynamoDB source "+table, c.DynamoDB.ProbeSource(ctx, table)) })
	}
	group.Wait()
	if err != nil {
		checks = append(checks, judge(mirroredListCheck, err, remedies{api: datastoreAPI, project: c.Config.Project}))
	}
	return checks
}

func judgeAWS(name string, err error) Check {
	if p := problem.From(err); p != nil {
		return Failed(name, err.Error(), p.Remedy)
	}
	if transient, ok := errors.AsType[*problem.Transient](err); ok {
		return Failed(name, err.Error(), transient.Remedy)
	}
	return judge(name, err, remedies{})
}
