package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

// An Input is a request together with the stored state that it is planned against.
type Input struct {
	Request Request
	Dataset table.Dataset
	Table   table.Table
	Traits  source.Traits
	HashKey string // the ID of the service's key, or "" if it has none
	// ParentRunning means that the kind=* run that last synced the table has not ended, so its change to the settings is not stored yet.
	ParentRunning bool
}

// Intend returns a provisional plan, made without the table's BigQuery metadata. Decide returns the final one.
func Intend(in Input) Plan { return intend(in, nil) }

func intend(in Input, columns *schema.Schema) Plan {
	r, change := in.Request, in.Request.Change()
	p := Plan{Publishes: r.Stores(), Reports: r.Verify, InfersAfresh: r.Rebuild, Keys: r.Keys, Caps: r.caps(), CapsAreFiled: r.Scheduled}
	p.Settings = in.settingsFor(change)
	p.Covers.Namespaces = change.Scope(p.Settings.Namespaces)
	p.choose(in.requestedMode(p.Settings), r.Deep)
	if p.JudgesStamps = in.Traits.Queries && !r.ForEveryKind() && r.Compare == nil; !change.ResetsUpdatedField() {
		p.Trust = in.Table.Trust
	}
	if p.JudgesStamps && p.Settings.UpdatedField != "" {
		p.Stamp, p.WhyNoStamp = stampOf(p.Settings, p.Trust, columns)
	}
	if p.Mode == Incremental && p.Stamp == "" {
		if p.choose(Full, false); p.Settings.IncrementalProblem() != nil {
			why := p.Settings.IncrementalProblem()
			p.warn("This run reads every entity: %s. %s", why.Message, why.Remedy)
		}
	}
	wantsView := !r.Child && change.Values.Lag > 0 || in.ownSettings().Lag > 0 && !slices.Contains(r.Reset, "lag")
	if wantsView && p.Settings.IgnoresEvents() && !r.ForEveryKind() {
		p.warn("The table has lag but no live view, because it also has live=false. %s", table.ErrLagWithoutEvents.Remedy)
	}
	if change.Whole {
		p.Settles = in.Dataset.Revision()
	}
	// A file that is only being checked may harm anything here, because the caller adds up and judges the harm of all tables. A file that
	// was applied with force allows the harm of its own change, but not that of a request's rebuild or new restrictions.
	p.MayDiscard = r.File != nil || in.Dataset.Debt(in.Table).Discards && !r.Rebuild && (table.Values{}).HasRestrictionsOf(change.Values)
	if len(p.Settings.Hash) > 0 {
		p.HashKey = in.HashKey
	}
	p.Narrows = p.Publishes && !p.Settings.Namespaces.Covers(in.Table.Settings.Namespaces)
	if p.Covers.IsWhole() && p.Publishes && !r.Scheduled {
		p.StandingMaxDeletes = r.MaxDeletes
	}
	if r.Child {
		p.SharedReads = r.MaxReads
	}
	if r.Live {
		p.IsFlush, p.LiveLimit = true, in.Table.Flushing.Limit(p.Settings)
		p.Caps = Caps{MaxDeletes: p.LiveLimit}.Less(0, in.Table.Flushing.Deleted, 0)
	}
	p.FlushesAfter = r.Live || in.Table.Flushing.Stop != nil || in.Table.Flushing.Off || p.Settings.Lag > 0
	p.Past = Past{Shortens: p.Publishes && p.Settings.History < in.Table.Published.History, ByContent: !in.Traits.Snapshots}
	p.LooksElsewhere = in.Traits.Queries && change.Values.Namespaces.IsEmpty() && r.Keys == nil && !r.Live && !r.Child && r.Compare == nil &&
		!in.Table.OwnNamespaces && in.Dataset.Under(r.File).FiledNamespaces(in.Table).IsEmpty() && table.Named("").Covers(p.Settings.Namespaces)
	p.watch(in, change)
	return p
}

func (in Input) settingsFor(change table.Change) table.Values {
	if in.Request.ForEveryKind() {
		return in.Dataset.During(change)
	}
	settings := table.Apply(in.Dataset, in.Table, change)
	if !in.Traits.Queries {
		// These settings may come from the dataset, and apply only to Datastore kinds.
		settings.Namespaces, settings.Incremental, settings.Lag = table.Named(""), false, 0
		settings.ExportViews, settings.ExportLike = "", ""
	}
	return settings
}

// ownSettings returns the table's own settings. If the dataset has a settings file, the values come from the table's entry there.
func (in Input) ownSettings() table.Settings {
	own := in.Table.Settings
	own.Values = in.Dataset.Under(in.Request.File).Own(in.Table)
	return own
}

func (in Input) requestedMode(settings table.Values) Mode {
	switch r := in.Request; {
	case r.ForEveryKind():
		return EveryKind
	case r.checkingMode() != "":
		return r.checkingMode()
	case r.Live:
		return Live
	case r.Keys != nil && r.Keys.Start == r.Keys.End:
		return OneEntity
	case r.Keys != nil:
		return KeysInRange
	case settings.Incremental && !r.ForceFull:
		return Incremental
	}
	return Full
}

func (p *Plan) choose(mode Mode, deep bool) {
	p.Mode, p.Covers = mode, table.Coverage{Namespaces: p.Scope(), Depth: table.Entities}
	switch mode {
	case Full:
		p.Choice, p.Keys, p.Reports = Scan, nil, false
	case KeysInRange:
		p.Choice, p.Covers.Start, p.Covers.End = Scan, orderOf(p.Keys.Start), orderOf(p.Keys.End)
	case OneEntity:
		// The range ends at the key followed by a zero byte, so it contains no other key.
		p.Choice, p.Covers.Start, p.Covers.End = OneKey, orderOf(p.Keys.Start), append(orderOf(p.Keys.Start), 0)
	case Incremental:
		p.Choice, p.Covers.Depth = ByStamps, table.Stamps
	case Live:
		p.Choice, p.Covers.Depth = ByEvents, table.Events
	case EveryKind:
		p.Choice = ByKinds
	case Comparing:
		p.Choice = ByExport
	case Verify, Repair:
		if p.Choice = ByVersions; !deep {
			p.Choice, p.Covers.Depth = ByKeys, table.Keys
		}
	}
}

// orderOf returns a key in __order__ form, or nil for the open end of a range. The parameter parser has refused invalid keys.
func orderOf(text string) []byte {
	key, err := keypath.ParseText(text, "")
	if err != nil {
		return nil
	}
	return keypath.Order(key)
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, fmt.Sprintf(format, args...))
}

// watch chooses the patterns to warn about if they match nothing. A child run watches none, because a dataset's pattern only has to match
// in one of its tables.
func (p *Plan) watch(in Input, change table.Change) {
	r := in.Request
	if r.Child || r.Live {
		return
	}
	if !p.Publishes {
		ignored := slices.DeleteFunc(r.Settings.Names(), func(name string) bool { return slices.Contains(change.Values.Names(), name) })
		if len(r.Reset) > 0 {
			ignored = append(ignored, "reset")
		}
		if len(ignored) > 0 {
			p.warn("A verification without repair changes no setting, so it ignored %s.", strings.Join(ignored, ", "))
		}
		return
	}
	own := p.Settings
	if change.File = nil; !change.ForDataset {
		own = table.Apply(table.Dataset{}, table.Table{Settings: in.ownSettings()}, change)
	}
	p.Watched = own.Spec().Matchable()
	if len(own.Include) > 1 {
		p.warn("A request to replace include has not succeeded, so only what all of these lists allow is published: %.1000q. "+
			"Send reset=include with the list that you want.", own.Include)
	}
	for _, name := range table.Unlifted(in.Dataset, change) {
		p.warn("The dataset's %s still applies, since a request for one table cannot lift it. Send reset=%[1]s with kind=* to do that.", name)
	}
}

// Unmatched returns a warning for each watched pattern that is not among the matches. where completes the phrase "matched no property of".
func (p Plan) Unmatched(matches schema.Matches, where string) (warnings []string) {
	const listed = 20
	describe := func(parameter string, watched, matched []string) {
		unmatched := table.Subtract(watched, matched)
		for _, alternative := range unmatched[:min(len(unmatched), listed)] {
			warnings = append(warnings, fmt.Sprintf("The %s pattern %.200q matched no property of %s. Check its spelling.", parameter, alternative, where))
		}
		if more := len(unmatched) - listed; more > 0 {
			warnings = append(warnings, fmt.Sprintf("%s matched nothing.", plural.Of(more, "more "+parameter+" pattern")))
		}
	}
	matched := matches.Lists()
	for i, watched := range p.Watched.Lists() {
		describe(watched.Setting, *watched.Values, *matched[i].Values)
	}
	return warnings
}

// Decide returns the final plan, given what BigQuery says about the table.
func Decide(in Input, target Target) (Plan, error) {
	in.Table.Confirm(target.Namespaces)
	p, r := intend(in, target.Columns), in.Request
	switch {
	case r.Keys != nil && p.Scope().IsEmpty():
		return p, keyOutside(in)
	case in.kindIsExcluded(p):
		p = p.Skipped()
		p.KindExcluded = true
		p.warn("The kind was not synced, because excludeKinds now covers it.")
		return p, nil
	case p.Scope().IsEmpty():
		p = p.Skipped()
		p.warn("The table was not synced, because it has namespaces of its own, and this run is for others.")
		return p, nil
	case !p.Publishes && !target.HasRows():
		return p, problem.New(problem.NotFound, fmt.Sprintf("there is no synced table %s to verify", in.Table.Ref), "Check the spelling of the kind and the table. If they are right, sync the kind first.")
	case r.Live && (!in.Table.IsPublished() || !in.Table.TakesFlushes()):
		return p.Skipped(), nil
	case r.Keys != nil && !p.Settings.KeepsDeleted() && in.settingsFor(table.Change{}).KeepsDeleted():
		return p, problem.New(problem.Conflict, "a request for one entity or a range of keys cannot turn deletes=keep off",
			"Send reset=deletes to /bq/sync/kind.")
	}
	if err := in.CheckHashKey(p); err != nil {
		return p, err
	}
	p.Guarded = target.Guarded
	if r.Child && in.Table.OwnNamespaces && !p.Scope().Covers(r.Settings.Namespaces) {
		p.warn("The table has namespaces of its own, so only those were synced. Sync it by name to add others.")
	}

	damage := target.rewriteReason(in.Table)
	reason := cmp.Or(damage, in.Table.RewriteReason(p.Settings))
	// A verification records only damage as a reason to rewrite. The settings may differ merely because a kind=* run has not stored its
	// change yet.
	if p.RewriteOwed = damage; reason != "" && p.Publishes {
		p.RewriteOwed = cmp.Or(damage, in.Table.RewriteReason(in.settingsFor(table.Change{})))
	}
	switch {
	case !p.Publishes:
		if reason != "" {
			p.warn("The next run rewrites the table, because %s.", reason)
		}
	case r.Live && reason != "" && (len(in.Table.Waiting) > 0 || in.ParentRunning):
		p = p.Skipped()
		p.warn("This flush did not apply its events yet, because %s and another run is about to rewrite the table.", reason)
		return p, nil
	case r.Rebuild:
		p.rewrite()
	case reason != "" || p.Narrows:
		p.rewrite()
		p.warn("This run rewrites every synced namespace, because %s.", cmp.Or(reason, "namespace was reset"))
	case !in.Table.IsPublished() && (p.Mode == Incremental || p.Mode == Repair):
		p.choose(Full, false)
	}
	if p.Narrows {
		p.warn("This run removes the rows of every namespace other than %.300s.", strings.Join(p.Settings.Namespaces.Labels(), ", "))
	}
	if p.decideKept(in, target); p.Rewrites && p.Settings.History > 0 {
		p.Past.Clears = in.forKeptRows(p.Settings, r.Change())
		p.Past.Clears.JSON = nil
	}
	return p, nil
}

func keyOutside(in Input) error {
	return problem.New(problem.Conflict,
		fmt.Sprintf("the key is in namespace %s, and table %s follows only %.300s", table.NamespaceLabel(in.Request.Keys.Namespace),
			in.Table.Ref, strings.Join(in.Table.Settings.Namespaces.Labels(), ", ")),
		"Pass namespace= with the key's namespace. If the table does not follow it yet, that adds it.")
}

func (in Input) kindIsExcluded(p Plan) bool {
	return in.Request.Child && p.Settings.ExcludesKind(in.Request.Kind) && (!p.Publishes || !in.Dataset.Awaits(in.Table))
}

func (p *Plan) rewrite() {
	p.Covers.Namespaces, p.Rewrites, p.FlushesAfter = p.Settings.Namespaces, true, true
	p.choose(Full, false)
}

func (p *Plan) decideKept(in Input, target Target) {
	was, keeps := in.Table.Published, p.Settings.KeepsDeleted()
	lostMarks := was.Keeps && target.Exists && !target.HasDeletedColumn
	p.Kept = Kept{
		// A rebuild may change any type, so it cannot carry rows that it does not read.
		Marks:            keeps && !p.InfersAfresh,
		MayExist:         target.HasDeletedColumn && (!was.NoKeptRows || !target.Modified.Equal(was.Modified)),
		IncludesUnmarked: target.Exists && (keeps || lostMarks),
		LostMarks:        lostMarks,
	}
	if !p.Publishes {
		return
	}
	if was.Keeps && !keeps {
		p.Covers.Namespaces = p.Settings.Namespaces // this run must remove the kept rows of every namespace, because no later run will look for them
	}
	sweepsAll := p.Keys == nil && p.Choice != ByEvents && p.Scope().Covers(p.Settings.Namespaces)
	p.LeavesNoKeptRows = !keeps && (sweepsAll || !p.Kept.MayExist)

	spared := table.Spared(in.Dataset, in.Table)
	if p.Kept.Marks && len(spared) > 0 && p.Caps.DiscardKept != nil {
		spared, p.ClearsSpared = nil, true
		p.rewrite()
	}
	if p.Kept.Marks && p.Rewrites {
		p.Kept.Clears = in.forKeptRows(p.Settings, in.Request.Change())
		p.Kept.Clears.Exclude, p.Kept.Clears.JSON = table.Subtract(p.Settings.Exclude, spared), nil
		p.Kept.Spares = table.Subtract(p.Settings.Exclude, p.Kept.Clears.Exclude)
	}
}

func (in Input) forKeptRows(settings table.Values, c table.Change) schema.Spec {
	return settings.Spec().With(schema.Spec{Raw: table.Offered(in.Dataset, in.Table, c)})
}

// Overtaken reports whether the run has to plan again, because the stored settings have a restriction that the plan does not apply, or
// applies by outdated rules.
func (p Plan) Overtaken(in Input) bool {
	if !p.Publishes {
		return false
	}
	now := Plan{Publishes: true, Effects: table.Effects{Settings: in.settingsFor(in.Request.Change())}}
	return !p.Settings.HasRestrictionsOf(now.Settings) || p.Outdated != "" || in.kindIsExcluded(now)
}
