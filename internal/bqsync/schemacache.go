package bqsync

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/problem"
)

// roundsInMemory is how many compiled schemas an instance keeps.
const roundsInMemory = 16

// A compiledRound is the schema of one staging table, ready to encode with.
type compiledRound struct {
	table  string
	schema *schema.Schema
	plan   *rowenc.Plan
}

// schemaCache keeps each staging table's schema out of its run's record, which every task reads.
type schemaCache struct {
	records *kv.Store

	mu     sync.Mutex
	recent []*compiledRound
}

func schemaKey(round runstate.Round) string { return "schema/" + round.Table }

func (c *schemaCache) put(ctx context.Context, run *runstate.Run, round runstate.Round, columns *schema.Schema) error {
	encoded, err := json.Marshal(columns)
	if err != nil {
		return err
	}
	entry := &kv.KV{Key: schemaKey(round), Value: encoded, Ttl: warehouse.StagingLifetime}
	if err := entry.Compress(); err != nil {
		return err
	}
	if _, err := c.compile(run, round, columns); err != nil {
		return err
	}
	return c.records.Put(ctx, entry)
}

func (c *schemaCache) get(ctx context.Context, run *runstate.Run, round runstate.Round) (*compiledRound, error) {
	if compiled := c.cached(round); compiled != nil {
		return compiled, nil
	}
	entry, err := c.records.Find(ctx, schemaKey(round))
	if errors.Is(err, kv.NotFound) {
		return nil, problem.New(problem.Permanent, "the run has outlived its staging table", "Run again.")
	}
	if err != nil {
		return nil, fmt.Errorf("read a staging schema: %w", err)
	}
	if err := entry.Decompress(); err != nil {
		return nil, err
	}
	columns := new(schema.Schema)
	if err := json.Unmarshal(entry.Value, columns); err != nil {
		return nil, err
	}
	return c.compile(run, round, columns)
}

func (c *schemaCache) cached(round runstate.Round) *compiledRound {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(r *compiledRound) bool { return r.table == round.Table }); i >= 0 {
		return c.recent[i]
	}
	return nil
}

func (c *schemaCache) compile(run *runstate.Run, round runstate.Round, columns *schema.Schema) (*compiledRound, error) {
	rules, err := rulesOf(run.Work.Settings)
	if err != nil {
		return nil, err
	}
	plan, err := rowenc.Compile(columns, rules, rowenc.Options{Project: run.Source.Project, Database: run.Source.Database, Final: round.Final})
	if err != nil {
		return nil, err
	}
	compiled := &compiledRound{table: round.Table, schema: columns, plan: plan}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = slices.Insert(c.recent[:min(len(c.recent), roundsInMemory-1)], 0, compiled)
	return compiled, nil
}

func rulesOf(settings runstate.Settings) (*schema.Rules, error) {
	return schema.NewRules(settings.Exclude, settings.JSON)
}
