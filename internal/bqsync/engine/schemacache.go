package engine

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
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/problem"
)

// schemasInMemory is how many compiled schemas an instance keeps.
const schemasInMemory = 16

// A compiledSchema is the schema of one staging table, ready to encode with.
type compiledSchema struct {
	table  string
	schema *schema.Schema
	plan   *rowenc.Plan
}

// schemaCache keeps each staging table's schema out of its run's record, which every task reads.
type schemaCache struct {
	records *kv.Store
	hashKey config.Secret

	mu     sync.Mutex
	recent []*compiledSchema
}

func schemaKey(staging runstate.StagingTable) string { return "schema/" + staging.Name }

func (c *schemaCache) put(ctx context.Context, run *runstate.Run, staging runstate.StagingTable, columns *schema.Schema) error {
	encoded, err := json.Marshal(columns)
	if err != nil {
		return err
	}
	entry := &kv.KV{Key: schemaKey(staging), Value: encoded, Ttl: warehouse.StagingLifetime}
	if err := entry.Compress(); err != nil {
		return err
	}
	if _, err := c.compile(run, staging, columns); err != nil {
		return err
	}
	return c.records.Put(ctx, entry)
}

func (c *schemaCache) get(ctx context.Context, run *runstate.Run, staging runstate.StagingTable) (*compiledSchema, error) {
	if compiled := c.cached(staging); compiled != nil {
		return compiled, nil
	}
	entry, err := c.records.Find(ctx, schemaKey(staging))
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
	return c.compile(run, staging, columns)
}

func (c *schemaCache) cached(staging runstate.StagingTable) *compiledSchema {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.recent, func(r *compiledSchema) bool { return r.table == staging.Name }); i >= 0 {
		return c.recent[i]
	}
	return nil
}

func (c *schemaCache) compile(run *runstate.Run, staging runstate.StagingTable, columns *schema.Schema) (*compiledSchema, error) {
	rules, err := rulesOf(run, c.hashKey)
	if err != nil {
		return nil, err
	}
	plan, err := compileRows(run, rules, columns, staging.Final)
	if err != nil {
		return nil, err
	}
	compiled := &compiledSchema{table: staging.Name, schema: columns, plan: plan}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent = slices.Insert(c.recent[:min(len(c.recent), schemasInMemory-1)], 0, compiled)
	return compiled, nil
}

func compileRows(run *runstate.Run, rules *schema.Rules, columns *schema.Schema, final bool) (*rowenc.Plan, error) {
	return rowenc.Compile(columns, rules, rowenc.Options{Project: run.Source.Project, Database: run.Source.Database, Final: final, Guarded: run.Plan.Guarded})
}
