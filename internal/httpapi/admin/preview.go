package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

const previewPatience = 15 * time.Second

// A preview is what the form would do as it stands. Each part is empty if it could not be had.
type preview struct {
	Problem  *web.Refusal
	Estimate *bqsync.Estimate
	Columns  *columnTree

	Stored    []setting
	Exclude   []string // the patterns in force
	Inherited bool     // they are the table's, since the form gives none
	Dropped   []string // the table's patterns that would no longer apply

	EveryKind, ClearsEveryExclude bool

	Curl, Scheduler string
}

func (p *pages) preview(r *http.Request) (v preview) {
	if r.Form.Get("kind") == "" && r.Form.Get("startKey") == "" {
		return v
	}
	request, err := requestOf(r.Form)
	if err == nil {
		ctx, cancel := context.WithTimeout(r.Context(), previewPatience)
		defer cancel()
		err = p.fillPreview(ctx, &v, request)
	}
	if errors.Is(err, errStillLoading) {
		err = web.Refuse(http.StatusGatewayTimeout, "the kind is still being measured", "Press Preview in a moment, or sync without it.")
	}
	v.Problem = explain(r, err)
	return v
}

func (p *pages) fillPreview(ctx context.Context, v *preview, request runstate.Request) error {
	v.Curl, v.Scheduler = curlCommand(p.Config, request), schedulerCommand(p.Config, request)
	v.EveryKind = request.Kind == runstate.AllKinds
	v.ClearsEveryExclude = v.EveryKind && slices.Contains(request.Reset, "exclude")
	table, err := p.storedTable(ctx, request)
	if err != nil {
		return err
	}
	settings := table.Settings.After(request)
	v.Stored, v.Exclude = settingsOf(table.Settings), settings.Exclude
	v.Inherited = len(request.Settings.Exclude) == 0 && len(settings.Exclude) > 0
	v.Dropped = slices.DeleteFunc(slices.Clone(table.Settings.Exclude), func(pattern string) bool { return slices.Contains(settings.Exclude, pattern) })
	rules, err := schema.NewRules(settings.Exclude, settings.JSON)
	if err != nil {
		return err
	}

	var group sync.WaitGroup
	var sampleErr error
	if !v.EveryKind {
		group.Go(func() { v.Columns, sampleErr = p.sampledColumns(ctx, request, table, rules) })
	}
	v.Estimate, err = p.estimates.get(ctx, estimateKey(request, table, rules), func(ctx context.Context) (*bqsync.Estimate, error) {
		return p.Sync.Estimate(ctx, request)
	})
	group.Wait()
	if isNotFound(sampleErr) {
		return err // a kind that was synced may be empty, and the estimate tells whether this one was
	}
	return cmp.Or(err, sampleErr)
}

// storedTable returns what the request would inherit, which is an empty table if it is the first.
func (p *pages) storedTable(ctx context.Context, request runstate.Request) (*runstate.Table, error) {
	if request.Kind == runstate.AllKinds {
		return new(runstate.Table), nil
	}
	ref := request.Table
	ref.Table = cmp.Or(ref.Table, bqsync.TableName(request.Kind))
	table, _, err := p.table(ctx, ref)
	if isNotFound(err) {
		return new(runstate.Table), nil
	}
	return table, err
}

func isNotFound(err error) bool {
	p := web.RefusalOf(err)
	return p != nil && p.Status == http.StatusNotFound
}

func (p *pages) table(ctx context.Context, ref warehouse.Ref) (*runstate.Table, *schema.Schema, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return p.Sync.Table(ctx, ref)
}

// estimateKey keeps of the patterns only what an estimate depends on, so that typing one does not count the kind at each key.
func estimateKey(request runstate.Request, table *runstate.Table, rules *schema.Rules) string {
	settings := table.Settings.After(request)
	rewrites := !table.Published.ReadTime.IsZero() && settings.RulesID() != table.Published.Rules
	request.Settings = settings
	request.Settings.Exclude, request.Settings.JSON = nil, nil
	var refused []bool // a column that a setting names cannot be excluded
	for _, property := range slices.Concat(settings.ClusterBy, []string{settings.UpdatedField, settings.PartitionBy}) {
		refused = append(refused, property != "" && rules.Excludes(property))
	}
	return fmt.Sprint(request.ID(), rewrites, refused, table.Published.ReadTime.UnixMicro())
}

// sampledColumns samples the kind once, with no rules, and applies them afterwards: what is excluded has to show too.
func (p *pages) sampledColumns(ctx context.Context, request runstate.Request, table *runstate.Table, rules *schema.Rules) (*columnTree, error) {
	bare := runstate.Request{System: request.System, Database: request.Database, Kind: request.Kind, Namespaces: request.Namespaces, DefaultScope: request.DefaultScope}
	if table.Source.Kind == request.Kind {
		bare.Database = cmp.Or(bare.Database, table.Source.Database)
	}
	sample, err := p.samples.get(ctx, bare.ID(), func(ctx context.Context) (*schema.Schema, error) { return p.Sync.Schema(ctx, bare) })
	if err != nil {
		return nil, err
	}
	jsonRules, err := schema.NewRules(nil, table.Settings.After(request).JSON)
	if err != nil {
		return nil, err
	}
	return newColumnTree(schema.Extend(sample, nil, jsonRules), rules), nil
}
