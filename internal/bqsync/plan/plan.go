// Package plan decides what a run does, from its request, its table's stored state and the table's BigQuery metadata. It does no I/O.
//
// Only this package branches on a run's mode. The engine, the estimate and the checks on a request read the fields of the Plan.
package plan

import (
	"cmp"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Mode is the name that users see for a type of run.
type Mode string

// The modes.
const (
	Full        Mode = "full"
	KeysInRange Mode = "range"
	OneEntity   Mode = "entity"
	Incremental Mode = "incremental"
	Live        Mode = "live"
	Verify      Mode = "verify"
	Repair      Mode = "repair"
	EveryKind   Mode = "kinds"
	Comparing   Mode = "compare"
	Erasing     Mode = "erase"
)

// A Choice is how a run chooses the entities that it reads.
type Choice string

// The choices. Each comment says which entities the run reads.
const (
	Nothing    Choice = ""
	Scan       Choice = "scan"     // every entity in the run's namespaces, or in Keys
	OneKey     Choice = "key"      // the entity at Keys.Start
	ByKeys     Choice = "keys"     // those that are only in the source or only in the table
	ByStamps   Choice = "stamps"   // like ByKeys, plus those whose updatedField differs
	ByVersions Choice = "versions" // like ByKeys, plus those whose version differs
	ByEvents   Choice = "events"   // those that events named
	ByKinds    Choice = "kinds"    // none: it starts a child run for each kind
	ByExport   Choice = "export"   // none: it compares the table with one that was loaded from an export
	ByTables   Choice = "tables"   // none: it starts a child run for each table that could hold the keys to erase
	ByErasure  Choice = "erasure"  // those to erase, only to learn which still exist
)

// A Plan is what one run does.
type Plan struct {
	Mode   Mode      `json:"mode"`
	Choice Choice    `json:"choice,omitempty"`
	Keys   *KeyRange `json:"keys,omitempty"`

	// Reports means that the run counts and explains the differences that it finds.
	Reports bool `json:"reports,omitempty"`
	// Publishes means that the run changes the table. If it succeeds, its Effects and its request's settings are stored.
	Publishes bool `json:"publishes,omitempty"`
	// InfersAfresh means that the run infers the schema from scratch, so any column may change type.
	InfersAfresh bool `json:"infersAfresh,omitempty"`
	table.Effects

	// Stamp is the property that updatedField resolves to in this table. If there is none, WhyNoStamp says why.
	Stamp      string `json:"stamp,omitempty"`
	WhyNoStamp string `json:"whyNoStamp,omitempty"`
	// JudgesStamps means that the run gathers evidence on whether timestamp properties change with every write. Trust is the evidence from
	// earlier runs.
	JudgesStamps bool        `json:"judgesStamps,omitempty"`
	Trust        stamp.Trust `json:"trust,omitzero"`

	Caps Caps `json:"caps,omitzero"`
	// CapsAreFiled means that the caps come from the dataset's settings file.
	CapsAreFiled bool `json:"capsAreFiled,omitempty"`
	// MayDiscard allows any harm to kept rows and past versions, usually because a settings file was applied with force.
	MayDiscard bool `json:"mayDiscard,omitempty"`
	// SharedReads is the maxReads of the parent kind=* request. Caps.MaxReads is what earlier children have left of it.
	SharedReads *int64 `json:"sharedReads,omitempty"`
	// LiveLimit is, in a flush, the limit on deletes between two whole syncs. Caps.MaxDeletes is what earlier flushes have left of it.
	LiveLimit *int64 `json:"liveLimit,omitempty"`
	Kept      Kept   `json:"kept,omitzero"`
	Past      Past   `json:"past,omitzero"`

	// RewriteOwed is a reason to rewrite the table that does not come from this run's own change, and so still holds if the run fails.
	RewriteOwed string `json:"rewriteOwed,omitempty"`
	// FlushesAfter means that changed keys may be waiting, so a flush should follow the run.
	FlushesAfter bool `json:"flushesAfter,omitempty"`
	// LooksElsewhere means that the run covers the default namespace only because nobody chose one. It warns if other namespaces have the
	// kind.
	LooksElsewhere bool `json:"looksElsewhere,omitempty"`
	// KindExcluded means that the run does nothing, because its kind was added to excludeKinds after the run was accepted.
	KindExcluded bool `json:"kindExcluded,omitempty"`
	// Watched are the patterns to warn of if they match nothing.
	Watched  schema.Matches `json:"watched,omitzero"`
	Warnings []string       `json:"-"`
}

// Kept is what a run does about the rows of deleted entities.
type Kept struct {
	// Marks means that the run sets __deleted__ in such rows instead of deleting them.
	Marks bool `json:"marks,omitempty"`
	// MayExist means that the table may have kept rows, so the run counts those that it would harm.
	MayExist bool `json:"mayExist,omitempty"`
	// IncludesUnmarked means that rows of deleted entities count as kept even if no run has marked them.
	IncludesUnmarked bool `json:"includesUnmarked,omitempty"`
	// LostMarks means that __deleted__ was dropped, so any row that the run removes without reading its key may be a kept one.
	LostMarks bool `json:"lostMarks,omitempty"`
	// Clears has the restrictions that the run applies to kept rows. Spares has the exclude patterns that it does not apply to them.
	Clears schema.Spec `json:"clears,omitzero"`
	Spares []string    `json:"spares,omitempty"`
}

// Past is what a run does about the versions in a table's history.
type Past struct {
	// Shortens means that the run shortens the history setting, or turns it off.
	Shortens bool `json:"shortens,omitempty"`
	// ByContent means that the source does not say when it wrote an entity, so only its values tell versions apart.
	ByContent bool `json:"byContent,omitempty"`
	// Clears has the restrictions that the run applies to past versions.
	Clears schema.Spec `json:"clears,omitzero"`
}

// ReadsEveryChange reports whether the run reads every key that was in the table's change logs at its read time.
func (p Plan) ReadsEveryChange() bool {
	return p.Choice == ByEvents || p.Choice == Scan && p.Keys == nil && p.Scope().Covers(p.Settings.Namespaces)
}

// Skipped returns a plan that has p's mode and does nothing.
func (p Plan) Skipped() Plan { return Plan{Mode: p.Mode} }

// Suffices reports whether a run can keep following p, because p does everything that the later plan would do.
func (p Plan) Suffices(later Plan) bool {
	return later.Choice != Nothing && (p.Rewrites || !later.Rewrites) && (p.Kept.MayExist || p.Kept.Marks || !later.Kept.MayExist)
}

// OtherNamespacesWarning returns the warning for a run with LooksElsewhere that has found the kind in other namespaces.
func OtherNamespacesWarning(found string) string {
	return "The run is for the default namespace, and " + found + ". Pass namespace=* to sync them all, or namespace=(default) to silence this. If the dataset has a settings file, set the namespace there."
}

// Scope returns the namespaces that the run covers.
func (p Plan) Scope() table.Namespaces { return p.Covers.Namespaces }

// DeletesUnread reports whether the run treats every row in its scope that it did not read as a deleted entity.
func (p Plan) DeletesUnread() bool { return p.Choice == Scan }

// ReadsEveryEntity reports whether the run reads every entity of its namespaces in full, and not only keys.
func (p Plan) ReadsEveryEntity() bool {
	return p.Choice == Scan && p.Keys == nil || p.Choice == ByVersions
}

// Listed returns a template for the parts that the run lists and compares with the table. compares is false if the run makes no listing.
func (p Plan) Listed() (template source.Part, compares bool) {
	switch p.Choice {
	case ByKeys:
		return source.Part{Content: source.Keys}, true
	case ByStamps:
		return source.Part{Content: source.Keys, Stamp: p.Stamp}, true
	case ByVersions:
		return source.Part{Content: source.Entities}, true // only whole entities carry a version
	}
	return source.Part{}, false
}

// Parts returns the parts that a Scan or OneKey run reads. namespaces is the run's scope, resolved to names.
func (p Plan) Parts(namespaces []string) []source.Part {
	if k := p.Keys; k != nil {
		return []source.Part{{Namespace: k.Namespace, Start: k.Start, End: k.End}}
	}
	return source.Whole(namespaces, source.Part{})
}

// AffordsReads reports whether the run may bill that many reads in all.
func (p Plan) AffordsReads(reads int64) bool {
	return p.Caps.MaxReads == nil || reads <= *p.Caps.MaxReads
}

// TooManyReads returns the problem of a run that would exceed maxReads. If known is true, needed is enough for the whole run. Otherwise it
// is a lower bound.
func (p Plan) TooManyReads(needed int64, known bool) error {
	if p.CapsAreFiled {
		return problem.New(problem.OverLimit, fmt.Sprintf("the scheduled run needs at least %d Datastore reads, more than maxReads=%d", needed, *p.Caps.MaxReads),
			"The table is unchanged. Raise maxReads in the dataset's file, or sync the kind yourself: that cap applies only to scheduled runs.")
	}
	if limit := cmp.Or(p.SharedReads, p.Caps.MaxReads); !known || p.SharedReads != nil {
		return problem.New(problem.OverLimit, fmt.Sprintf("the request needs at least %d Datastore reads, more than maxReads=%d", needed+*limit-*p.Caps.MaxReads, *limit),
			"The table is unchanged. The run stopped before it could count the rest, so take the figure from dryRun=true, and raise maxReads to it.")
	}
	return problem.New(problem.OverLimit, fmt.Sprintf("the run needs about %d Datastore reads, more than maxReads=%d", needed, *p.Caps.MaxReads),
		fmt.Sprintf("The table is unchanged. To go ahead, send the request with maxReads=%d.", needed))
}

// CheckDeletes returns a problem if the run may not delete that many rows.
func (p Plan) CheckDeletes(rows int64) error {
	switch limit := p.Caps.MaxDeletes; {
	case limit == nil || rows <= *limit:
		return nil
	case p.LiveLimit != nil:
		return problem.New(problem.OverLimit,
			fmt.Sprintf("flushes have stopped: the next would delete %s, and with the %d deleted since the last whole sync, that exceeds the limit of %d, which comes from maxLiveDeletes or else the last maxDeletes",
				plural.Of(rows, "row"), *p.LiveLimit-*limit, *p.LiveLimit),
			"The table is unchanged. If the entities were deleted on purpose, sync the kind with a maxDeletes that allows it, or raise maxLiveDeletes.")
	}
	remedy := "The table is unchanged. If the entities were deleted on purpose, raise maxDeletes."
	if p.CapsAreFiled {
		remedy = "The table is unchanged. If the entities were deleted on purpose, sync the kind yourself: the file's maxDeletes does not apply to such a request."
	}
	return problem.New(problem.OverLimit, fmt.Sprintf("the run would delete %s, more than maxDeletes=%d", plural.Of(rows, "row"), *p.Caps.MaxDeletes), remedy)
}
