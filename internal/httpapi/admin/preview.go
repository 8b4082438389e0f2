package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/problem"
)

const previewPatience = 15 * time.Second

// A preview says what the form would do if it were submitted. A part is empty if it could not be loaded.
type preview struct {
	Problem       *web.Refusal
	RefusedByFile bool // the Problem is that the dataset's file has no such table
	Estimate      *admit.Estimate
	Columns       *columnTree

	Warnings []string

	Dataset            bqname.Ref
	Stored             []setting
	Filed              bool // the dataset has a file
	HasKind, EveryKind bool
	// Fingerprint is the form's tickedFor. Unticked means that boxes were unticked because the stored settings have changed.
	Fingerprint string
	Unticked    bool

	Keys      *plan.KeyRange
	Exclude   []string    // the patterns in force
	Inherited bool        // they are all stored ones, since the form gives none
	Dropped   schema.Spec // the stored patterns that would no longer apply
	// DroppedKinds are the stored patterns of excludeKinds that would no longer apply.
	DroppedKinds []string
	StopsKeeping bool

	Curl, Scheduler string
}

// Sampled returns the columns of one kind of an estimate for every kind, or nil if it read nothing.
func (preview) Sampled(e *admit.Estimate) (*columnTree, error) {
	rules, err := e.Plan.Settings.Rules()
	if err != nil || e.Sampled == nil {
		return nil, err
	}
	return newColumnTree(e.Sampled, rules), nil
}

func (p *pages) preview(r *http.Request) (v preview) {
	v.HasKind, v.EveryKind = r.Form.Get("kind") != "" || r.Form.Get("startKey") != "", r.Form.Get("kind") == plan.AllKinds
	ctx, cancel := context.WithTimeout(r.Context(), previewPatience)
	defer cancel()
	err := p.fillPreview(ctx, &v, r.Form, isRefresh(r))
	if errors.Is(err, errStillLoading) && outageOf(r) == nil {
		err = web.Refuse(http.StatusGatewayTimeout, "the kind is still being measured", "Press Preview in a moment, or sync without it.")
	}
	v.Problem, v.RefusedByFile = explain(r, err), plan.IsNotInFile(err)
	return v
}

func (p *pages) fillPreview(ctx context.Context, v *preview, form url.Values, onScreen bool) error {
	// What is stored shows even while the rest of the form is wrong, so that its boxes stay.
	stored, err := p.storedFor(ctx, form)
	if err != nil {
		return err
	}
	v.Unticked = untickUnseen(form, stored, onScreen)
	v.Fingerprint, v.StopsKeeping = fingerprintOf(form, stored), stopsKeeping(form, stored)
	if v.Dataset, v.Stored, v.Filed = stored.Dataset.Ref, storedSettings(stored), stored.Dataset.File != nil; !v.HasKind {
		return nil
	}
	request, err := requestOf(withLifts(form, v.Stored))
	if err != nil {
		return err
	}
	v.Curl, v.Keys = curlCommand(p.Config, request), request.Keys
	intended := p.Sync.Intend(request, stored)
	before, after := table.Apply(stored.Dataset, stored.Table, table.Change{}), intended.Settings
	if !v.Filed && after.Every.Duration() == 0 { // with the service's own schedule, a job would sync everything twice
		v.Scheduler = schedulerCommand(p.Config, request)
	}
	if v.EveryKind {
		v.DroppedKinds = table.Subtract(stored.Dataset.Values().ExcludeKinds, after.Normalized().ExcludeKinds)
	}
	v.Exclude, v.Dropped = after.Exclude, before.Spec().Combine(after.Spec(), table.Subtract)
	v.Inherited = len(request.Settings.Exclude) == 0 && len(after.Exclude) > 0

	var group sync.WaitGroup
	var unmatched []string
	var sampleErr error
	if !v.EveryKind {
		group.Go(func() { v.Columns, unmatched, sampleErr = p.sampledColumns(ctx, request, stored.Table, intended) })
	}
	v.Estimate, err = p.estimates.get(ctx, estimateKey(request, stored, after), func(ctx context.Context) (*admit.Estimate, error) {
		return p.Sync.Estimate(ctx, request)
	})
	group.Wait()
	if v.Warnings = unmatched; v.Estimate != nil {
		// For one kind, the estimate may have been made for other patterns.
		v.Warnings = append(v.Warnings, slices.DeleteFunc(slices.Clone(v.Estimate.Warnings), func(w string) bool {
			return !v.EveryKind && slices.Contains(v.Estimate.OfRules, w)
		})...)
	}
	if problem.Is(sampleErr, problem.NotFound) {
		return err // a kind that was synced may be empty, and the estimate tells whether this one was
	}
	return cmp.Or(err, sampleErr)
}

// estimateKey returns the cache key for an estimate. It includes only those facts about the patterns that can change the
// estimate, so that typing a pattern does not count the kind again at each keystroke.
func estimateKey(request plan.Request, stored runstate.Records, settings table.Values) string {
	t := stored.Table
	var facts []bool // what could change the answer
	if rules, err := settings.Rules(); err == nil && !request.ForEveryKind() && !t.Published.Keeps {
		given := &request.Settings
		facts = []bool{len(given.Hash) > 0, len(settings.Include) > 1} // hash needs a key, and a second include needs a reset
		given.Exclude, given.Include, given.Hash, given.Raw, given.JSON = nil, nil, nil, nil, nil
		partitionBy, _, _ := strings.Cut(settings.PartitionBy, ":")
		for _, property := range slices.Concat(settings.ClusterBy, []string{settings.UpdatedField, partitionBy}) {
			facts = append(facts, property != "" && (rules.Alters(property) || rules.MakesJSON(property, property)))
		}
	}
	return fmt.Sprint(request.ID(), t.RewriteReason(settings), facts, t.Published.ReadTime.UnixMicro(), t.Settings.Generation, stored.Dataset.Settings.Generation)
}

// sampledColumns samples the kind once, with no rules, and applies the rules afterwards, because the page also shows
// what is excluded. It also returns a warning for each pattern that matches nothing.
func (p *pages) sampledColumns(ctx context.Context, request plan.Request, t table.Table, intended plan.Plan) (*columnTree, []string, error) {
	bare := plan.Request{System: request.System, Database: request.Database, Kind: request.Kind, Settings: table.Values{Namespaces: intended.Scope()}}
	if t.Source.Kind == request.Kind {
		bare.Database = cmp.Or(bare.Database, t.Source.Database)
	}
	sample, err := p.samples.get(ctx, bare.ID(), func(ctx context.Context) (*admit.Survey, error) { return p.Sync.Survey(ctx, bare) })
	if err != nil {
		return nil, nil, err
	}
	rules, err := intended.Settings.Rules()
	if err != nil {
		return nil, nil, err
	}
	unmatched := intended.Unmatched(rules.MatchesIn(sample.Columns, sample.Members...).With(t.Published.Matches), "a sample of the kind")
	withheld := slices.DeleteFunc(slices.Clone(sample.Opaque), func(w redact.Withholding) bool { return !rules.Withholds(w) })
	return newColumnTree(schema.Extend(sample.Columns, nil, rules), rules, withheld...), unmatched, nil
}
