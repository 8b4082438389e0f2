package plan

import (
	"encoding/json"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A Format1Request is a request as format 1 stored it. The order of its fields is part of its ID.
type Format1Request struct {
	Table    bqname.Ref `json:"table"`
	System   string     `json:"system,omitempty"`
	Database string     `json:"database,omitempty"`
	Kind     string     `json:"kind"`

	Namespaces   table.Namespaces `json:"namespaces"`
	DefaultScope bool             `json:"defaultScope,omitempty"`
	Keys         *KeyRange        `json:"keys,omitempty"`
	ExcludeKinds []string         `json:"excludeKinds,omitempty"`
	Settings     table.Values     `json:"settings,omitzero"`
	Reset        []string         `json:"reset,omitempty"`

	ForceFull bool `json:"forceFull,omitempty"`
	Rebuild   bool `json:"rebuild,omitempty"`
	Verify    bool `json:"verify,omitempty"`
	Deep      bool `json:"deep,omitempty"`
	Repair    bool `json:"repair,omitempty"`
	Live      bool `json:"live,omitempty"`

	Parallelism int `json:"parallelism,omitempty"`
	Caps
	Member   bool     `json:"member,omitempty"`
	Parent   string   `json:"parent,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Convert returns the request of a format 1 run in the current format. Format 1 stored a request's settings when it accepted the request,
// so a run that has not ended must not apply them again.
func (old Format1Request) Convert(ended bool) Request {
	r := Request{
		Table: old.Table, System: old.System, Database: old.Database, Kind: old.Kind, Keys: old.Keys,
		ForceFull: old.ForceFull, Rebuild: old.Rebuild, Verify: old.Verify, Deep: old.Deep, Repair: old.Repair, Live: old.Live,
		Parallelism: old.Parallelism, Caps: old.Caps, Child: old.Member, Parent: old.Parent, Warnings: old.Warnings,
	}
	switch {
	case ended:
		r.Settings, r.Reset = old.Settings, old.Reset
		r.Settings.ExcludeKinds = old.ExcludeKinds
	case r.ForEveryKind():
		r.Settings, r.Reset, r.ForEachTable = old.Settings, old.Reset, true
		r.Settings.Exclude = pattern.AtLeastRegexps(old.Settings.Exclude)
	default:
		// A table keeps deletes and json until a reset reaches it, and the run ahead of this one may still store the old values.
		if slices.Contains(old.Reset, "deletes") || old.Settings.Deletes == table.Remove {
			r.Reset = append(r.Reset, "deletes")
		}
		if slices.Contains(old.Reset, "json") || len(old.Settings.JSON) > 0 {
			r.Reset = append(r.Reset, "json")
		}
	}
	r.Settings.JSON = pattern.AsRegexps(old.Settings.JSON)
	if !old.DefaultScope || old.Keys != nil {
		r.Settings.Namespaces = old.Namespaces
	}
	if only := old.Namespaces.Only(); r.Keys != nil && only != nil {
		r.Keys.Namespace = *only
	}
	return r
}

// Format1IDs returns the IDs that format 1 could have given the request. It recorded the Idempotency-Key under one of them.
func (r Request) Format1IDs() (ids []string) {
	old := Format1Request{
		Table: r.Table, System: r.System, Database: r.Database, Kind: r.Kind, Settings: r.Settings, Reset: r.Reset,
		Namespaces: r.Settings.Namespaces.OrDefault(), ExcludeKinds: r.Settings.ExcludeKinds,
		ForceFull: r.ForceFull, Rebuild: r.Rebuild, Verify: r.Verify, Deep: r.Deep, Repair: r.Repair,
		Parallelism: r.Parallelism, Caps: r.Caps, Warnings: r.Warnings,
	}
	old.Settings.Namespaces, old.Settings.ExcludeKinds = table.Namespaces{}, nil
	omitted := []bool{r.Settings.Namespaces.IsEmpty()}
	if r.Keys != nil {
		// In format 1, an encoded key counted as naming its namespace. The request does not record whether its key was encoded, so try
		// both.
		old.Keys, old.Namespaces, omitted = &KeyRange{Start: r.Keys.Start, End: r.Keys.End}, table.Named(r.Keys.Namespace), []bool{true, false}
	}
	for _, old.DefaultScope = range omitted {
		encoded, _ := json.Marshal(old) // it holds only plain values
		ids = append(ids, table.Digest(string(encoded)))
	}
	return ids
}

// OfFormat1 returns the plan that a run of format 1 was following, so that it can go on from its checkpoints.
func OfFormat1(r Request, mode Mode, settings table.Values, scope table.Namespaces, rewrites bool) Plan {
	settings.Exclude, settings.JSON, settings.Namespaces = pattern.AsRegexps(settings.Exclude), pattern.AsRegexps(settings.JSON), scope
	p := Plan{Publishes: r.Stores(), Reports: r.Verify, InfersAfresh: r.Rebuild, Keys: r.Keys, Caps: r.Caps, FlushesAfter: r.Live || rewrites}
	p.Effects = table.Effects{Settings: settings, Covers: table.Coverage{Namespaces: scope}, Rewrites: rewrites, IsFlush: r.Live}
	p.Kept = Kept{Marks: settings.KeepsDeleted(), MayExist: true, IncludesUnmarked: settings.KeepsDeleted()}
	p.Stamp, p.Outdated = settings.UpdatedField, OutdatedInFormat1(settings)
	if r.Live && scope.IsEmpty() {
		p.Covers.Namespaces.All = true // a format 1 flush applied the changed keys of every namespace
	}
	p.choose(mode, r.Deep)
	return p
}

// OwedByFormat1 returns what later runs must cover to clear the failures that format 1 recorded. mode is that of the last failed run, and
// namespaces are those of all the failed runs.
func OwedByFormat1(mode Mode, namespaces table.Namespaces) table.Coverage {
	if mode == Live && namespaces.IsEmpty() { // only a flush named no namespace
		return table.Coverage{Namespaces: table.Namespaces{All: true}, Depth: table.Events}
	}
	return table.Coverage{Namespaces: namespaces, Depth: table.Stamps}
}

// OutdatedInFormat1 says why the rows that format 1 wrote under the settings have to be written again, or returns "".
func OutdatedInFormat1(settings table.Values) string {
	if len(settings.Exclude)+len(settings.JSON) == 0 {
		return ""
	}
	return "exclude and json now look inside strings and blobs"
}
