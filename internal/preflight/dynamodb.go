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

// DynamoDB is what a service that has MESSAGING_TABLE_PREFIX can try.
type DynamoDB struct {
	ProbeChats  func(context.Context) error
	ProbeSource func(ctx context.Context, table string) error
	// Mirrored lists the DynamoDB tables that the service follows.
	Mirrored func(context.Context) ([]string, error)
}

// useDynamoDB scans only the tables that are mirrored or listed for it, since the chat store alone needs no such permission.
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
