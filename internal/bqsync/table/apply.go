package table

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/problem"
)

// Apply returns the settings that a request's run works with: the dataset's, then the table's own, then the
// request's change. With the zero Change, the result is the table's effective settings. Its Namespaces are the
// ones that the table will hold once the run has succeeded.
func Apply(d Dataset, t Table, c Change) Values {
	var v Values
	removes := c.resets
	if d = d.Under(c.File); d.File == nil {
		v = d.applyStored(t, c)
	} else {
		v, removes = d.applyFile(t, c), func(string) bool { return c.Whole }
	}

	// A kind=* run can change this table and then fail on another, or remove a setting without visiting this
	// table. Neither may later change a column's type or remove kept rows. So the settings that the rows were
	// written under stay in force until a run resets them on this table.
	if !removes(jsonName) {
		v.JSON = union(v.JSON, t.Published.JSON)
	}
	if !removes(rawName) {
		v.Raw = union(v.Raw, t.Published.Raw)
	}
	if !removes(deletesName) && t.Published.Keeps {
		v.Deletes = Keep
	}
	if !removes(historyName) && (c.Values.History == 0 || d.File != nil) {
		v.History = max(v.History, t.Published.History)
	}
	if v.IgnoresEvents() {
		v.Lag = 0
	}
	return v
}

// applyStored is the first step of Apply for a dataset without a settings file.
func (d Dataset) applyStored(t Table, c Change) Values {
	inherited, own := d.During(c), t.Settings.Values
	if !c.ForDataset {
		own = t.Settings.during(c)
	}
	v := inherited.with(own, isNotNamespace)
	v.Namespaces = t.namespacesAfter(inherited.Namespaces, c)
	return v
}

// namespacesAfter returns the namespaces that the table will hold once the change's run has succeeded.
func (t Table) namespacesAfter(ofDataset Namespaces, c Change) Namespaces {
	had, given := t.Settings.Namespaces, c.Values.Namespaces
	if c.ForDataset && t.OwnNamespaces {
		return had
	}
	if c.ResetsNamespaces() {
		had = Namespaces{}
	}
	switch {
	case !given.IsEmpty():
		return had.With(given)
	case c.KeysIn != nil && had.IsEmpty():
		return ofDataset.With(Named(*c.KeysIn))
	case c.ForDataset || had.IsEmpty():
		return had.With(ofDataset.OrDefault())
	}
	return had
}

// Scope returns the namespaces that the change's run reads. follows is all that the table will hold.
func (c Change) Scope(follows Namespaces) Namespaces {
	switch {
	case c.KeysIn != nil:
		return Named(*c.KeysIn).Within(follows)
	case c.Values.Namespaces.IsEmpty():
		return follows
	}
	return c.Values.Namespaces.Within(follows)
}

// Spared returns the exclude patterns that are not applied to the table's kept rows until a request agrees to
// it. See Settings.Spared.
func Spared(d Dataset, t Table) []string {
	if !t.KeptBeforeFormat2 {
		return nil
	}
	return union(d.Settings.Spared, t.Settings.Spared)
}

// Offered returns the properties that any request has named in raw, even if its run failed. The change's run
// leaves their pickles in the kept rows. See Settings.Offered.
func Offered(d Dataset, t Table, c Change) []string {
	switch {
	case d.Under(c.File).File != nil && c.Whole:
		return nil
	case c.ForDataset:
		d.Settings = d.Settings.succeeded(c)
	default:
		t.Settings = t.Settings.succeeded(c)
	}
	return union(slices.Collect(maps.Keys(d.Settings.Offered)), slices.Collect(maps.Keys(t.Settings.Offered)))
}

// ErrLagWithoutEvents refuses a live view that nothing would keep fresh.
var ErrLagWithoutEvents = problem.BadParameter(lagName, "it cannot go with live=false, because events are what keep the view fresh",
	"Pass live=true to have the live view, or reset=lag to turn it off.")

// Check returns a problem if a change contradicts the stored settings, or would take the settings past their limits.
func (s Settings) Check(c Change) error {
	if len(s.Include) > 0 && len(Subtract(c.Values.Include, s.Include)) > 0 && !c.resets(includeName) {
		return problem.New(problem.Conflict, fmt.Sprintf("parameter include: it differs from the stored list, %.1000s", s.Include[0]),
			"To replace that list, add reset=include. To keep it, leave include out.")
	}
	after := s.during(c)
	if len(after.Namespaces.Names) > max(MaxNamedNamespaces, len(s.Namespaces.Names)) {
		return problem.BadParameter(namespaceName, fmt.Sprintf("a table or a dataset can list at most %d namespaces by name", MaxNamedNamespaces), "Use namespace=*.")
	}
	// Two runs that overlap can store one of these each. That must not stop requests that name neither.
	if after.Lag > 0 && after.IgnoresEvents() && (c.Values.Lag > 0 || c.Values.IgnoresEvents()) {
		return ErrLagWithoutEvents
	}
	for _, setting := range Registry {
		if !setting.addsUp || setting.Name == namespaceName || len(Subtract(setting.get(after), setting.get(s.Values))) == 0 {
			continue
		}
		most := maxHeldNamesBytes
		if setting.IsPatterns {
			if err := pattern.Check(setting.Name, setting.get(after)); err != nil {
				return err
			}
			most = maxHeldPatternBytes
		}
		// The values that a reset will remove stay until its run succeeds, which it may never do.
		held := union(setting.get(after), setting.get(s.Values))
		if setting.Name == rawName {
			held = union(held, slices.Collect(maps.Keys(s.Offered)))
		}
		if len(strings.Join(held, "")) > most {
			return problem.BadParameter(setting.Name, "too many values are stored, or are waiting for a reset to succeed",
				fmt.Sprintf("Let a run with reset=%s and no new value succeed first.", setting.Name))
		}
	}
	return nil
}

const (
	maxHeldPatternBytes = 3 * pattern.MaxBytes
	maxHeldNamesBytes   = 3 * schema.MaxNamesBytes
)

// Unlifted names the settings that a request resets for one table, but that still apply because the dataset has them.
func Unlifted(d Dataset, c Change) (names []string) {
	for _, s := range Registry {
		if !c.ForDataset && c.resets(s.Name) && s.Name != namespaceName && len(s.get(d.Values())) > 0 &&
			(s.addsUp || len(s.get(c.Values)) == 0) {
			names = append(names, s.Name)
		}
	}
	return names
}
