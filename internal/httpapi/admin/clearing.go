package admin

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// This file handles the sync form's checkboxes that clear stored settings. A "reset" box clears a whole setting, and a
// "lift" box clears one of its patterns. Clearing a restriction publishes data, so a box counts only for the table and
// the settings that the visitor saw when ticking it. The hidden field tickedFor records those.

// destinationOf returns the table whose settings a form changes. If the kind is * or empty, it returns the dataset.
func destinationOf(form url.Values) bqname.Ref {
	ref := bqname.Ref{Project: form.Get("project"), Dataset: form.Get("dataset"), Table: form.Get("table")}
	kind := form.Get("kind")
	if request, err := requestOf(form); err == nil {
		kind = request.Kind // a key may name it
	}
	if kind == "" || kind == plan.AllKinds {
		return ref.WholeDataset()
	}
	ref.Table = cmp.Or(ref.Table, bqname.OfKind(kind))
	return ref
}

// subjectOf returns a digest of the kind and the table that a form's boxes are for.
func subjectOf(form url.Values) string {
	return table.Digest(form.Get("kind"), destinationOf(form).String())
}

// untickIfMoved unticks the boxes if the form's kind or table has changed since they were ticked.
func untickIfMoved(form url.Values) {
	if subject, _, _ := strings.Cut(form.Get("tickedFor"), "."); subject != "" && subject != subjectOf(form) {
		form.Del("reset")
		form.Del("lift")
	}
}

// fingerprintOf returns the value for tickedFor: the form's subject, and a digest of the settings that are stored now.
func fingerprintOf(form url.Values, stored runstate.Records) string {
	parts := []string{strconv.FormatInt(generationOf(stored), 10)}
	for _, s := range storedSettings(stored) {
		parts = append(append(parts, s.Name, s.From), s.Values...)
	}
	return subjectOf(form) + "." + table.Digest(parts...)
}

func generationOf(stored runstate.Records) int64 {
	if stored.Table.Ref.Table == bqname.EveryTable {
		return stored.Dataset.Settings.Generation
	}
	return stored.Table.Settings.Generation
}

// stopsKeeping reports whether the form's menu lifts a stored deletes=keep, which it does without a box.
func stopsKeeping(form url.Values, stored runstate.Records) bool {
	return slices.Contains(form["deletes"], table.Remove) && table.Apply(stored.Dataset, stored.Table, table.Change{}).KeepsDeleted()
}

// clearsUnseen reports whether the form clears anything, although it did not show the settings that are stored now.
func clearsUnseen(form url.Values, stored runstate.Records) bool {
	return (len(resetsOf(form)) > 0 || form.Has("lift") || stopsKeeping(form, stored)) && form.Get("tickedFor") != fingerprintOf(form, stored)
}

// untickUnseen undoes what clearsUnseen finds, and reports whether it changed the form. A link has no tickedFor, and may
// still clear settings that are not restrictions. onScreen means a refresh, which cannot redraw the deletes menu, so the
// menu's value is left alone.
func untickUnseen(form url.Values, stored runstate.Records, onScreen bool) (unticked bool) {
	if !clearsUnseen(form, stored) {
		return false
	}
	given := resetsOf(form)
	form["reset"] = slices.DeleteFunc(slices.Clone(given), func(name string) bool { return form.Get("tickedFor") != "" || controls[name].Restriction })
	unticked = len(form["reset"]) < len(given) || form.Has("lift")
	form.Del("lift")
	if !onScreen && stopsKeeping(form, stored) {
		form.Del("deletes")
		return true
	}
	return unticked
}

// storedFor reads the records of a form's destination. A settings file may give a kind's table a name other than the kind's.
func (p *pages) storedFor(ctx context.Context, form url.Values) (runstate.Records, error) {
	ref := destinationOf(form)
	stored, err := p.stored(ctx, ref)
	if name := stored.Dataset.TableFor(form.Get("kind")); err == nil && form.Get("table") == "" && name != "" && name != ref.Table {
		ref.Table = name
		return p.stored(ctx, ref)
	}
	return stored, err
}

func storedSettings(stored runstate.Records) []setting {
	if stored.Table.Ref.Table == bqname.EveryTable {
		return settingsOf(stored.Dataset.Origins())
	}
	return settingsOf(table.Origins(stored.Dataset, stored.Table))
}

// withLifts translates the lift boxes into API parameters: a reset of the setting, followed by the patterns that stay.
func withLifts(form url.Values, stored []setting) url.Values {
	form = maps.Clone(form)
	for _, s := range stored {
		kept := slices.DeleteFunc(slices.Clone(s.Values), func(value string) bool { return slices.Contains(form["lift"], s.Name+"="+value) })
		if s.IsOwn() && len(kept) < len(s.Values) && !slices.Contains(resetsOf(form), s.Name) {
			form["reset"], form[s.Name] = slices.Concat(form["reset"], []string{s.Name}), slices.Concat(form[s.Name], kept)
		}
	}
	return form
}

func resetsOf(form url.Values) []string {
	return strings.FieldsFunc(strings.Join(form["reset"], ","), func(r rune) bool { return r == ',' || r == ' ' })
}

// Resets reports whether the form clears a stored setting.
func (page *syncPage) Resets(name string) bool { return slices.Contains(resetsOf(page.Form), name) }

// Lifts reports whether the form clears one stored pattern.
func (page *syncPage) Lifts(name, pattern string) bool {
	return slices.Contains(page.Form["lift"], name+"="+pattern)
}

// Clears reports whether a stored setting has boxes. A dataset's are cleared only by a sync of every kind.
func (page *syncPage) Clears(s setting) bool {
	return s.IsOwn() && !page.Preview.Filed && page.Preview.HasKind
}

// OtherResets lists what the form resets that has no box among the stored settings.
func (page *syncPage) OtherResets() []string {
	return slices.DeleteFunc(resetsOf(page.Form), func(name string) bool {
		return slices.ContainsFunc(page.Preview.Stored, func(s setting) bool { return s.Name == name && page.Clears(s) })
	})
}
