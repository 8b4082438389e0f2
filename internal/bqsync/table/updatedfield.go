package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/problem"
)

// Auto, as the last name in updatedField, lets the service choose the property. Package stamp gathers the evidence.
const Auto = "auto"

const (
	maxPropertyBytes = 1500
	maxUpdatedFields = 16
	// NameAProperty is the remedy for an updatedField that cannot be used.
	NameAProperty = "Name an indexed property that changes on every write, or pass updatedField=auto to let the service choose one."
)

// UpdatedFields returns the names that updatedField lists.
func (v Values) UpdatedFields() []string {
	if v.UpdatedField == "" {
		return nil
	}
	return strings.Split(v.UpdatedField, ",")
}

// ChoosesField reports whether updatedField has auto.
func (v Values) ChoosesField() bool { return slices.Contains(v.UpdatedFields(), Auto) }

// WithImpliedMode sets mode=incremental if updatedField has auto and no mode is given, since auto has no other use.
func (v Values) WithImpliedMode() Values {
	v.Incremental = v.Incremental || v.ChoosesField() && !v.AlwaysFull
	return v
}

func updatedFields() field {
	return field{
		IsList: true,
		get:    Values.UpdatedFields,
		set:    func(v *Values, names []string) { v.UpdatedField = strings.Join(names, ",") },
		parse:  parseUpdatedFields,
	}
}

func parseUpdatedFields(parameter string, given []string) ([]string, error) {
	names := commaList(given)
	if len(names) == 1 && names[0] != Auto && len(given) == 1 && !strings.Contains(given[0], ",") {
		names = given // a property's name may end in a space
	}
	if len(names) > maxUpdatedFields {
		return nil, problem.BadParameter(parameter, fmt.Sprintf("it takes at most %d names", maxUpdatedFields), "Remove some of them.")
	}
	for i, name := range names {
		switch {
		case len(name) > maxPropertyBytes || strings.HasPrefix(name, "__") && strings.HasSuffix(name, "__"):
			return nil, problem.BadParameter(parameter, fmt.Sprintf("%.100q is not a property's name", name), NameAProperty)
		case name == Auto && i < len(names)-1:
			return nil, problem.BadParameter(parameter, "the names after auto would never be tried", "Put auto last.")
		}
	}
	return names, nil
}

// IncrementalProblem says why the values do not allow an incremental run, or returns nil.
func (v Values) IncrementalProblem() *problem.Error {
	switch {
	case !v.Incremental || v.ChoosesField():
		return nil
	case v.UpdatedField == "":
		return problem.BadParameter(updatedFieldName, "mode=incremental needs it", NameAProperty)
	}
	if rules, err := v.Rules(); err != nil || slices.ContainsFunc(v.UpdatedFields(), func(name string) bool { return !rules.Alters(name) }) {
		return nil
	}
	return problem.BadParameter(updatedFieldName, fmt.Sprintf("%q is excluded, hashed or not included, so the table has nothing to compare it with", v.UpdatedField),
		"Stop restricting that property, name another updatedField, or pass reset=updatedField.")
}

// A Stamp records which property the updatedField setting resolved to in a table's last run, or why it
// resolved to none.
type Stamp struct {
	Setting  string `json:"setting,omitempty"`
	Property string `json:"property,omitempty"`
	WhyNone  string `json:"whyNone,omitempty"`
}

// Weigh stores what a run has concluded about the table's updatedField. doubts means that earlier incremental
// runs may have missed writes, and that this run did not look for them. It is recorded as damage.
func (t *Table) Weigh(run string, trust stamp.Trust, inUse Stamp, doubts bool) {
	if t.Trust, t.Stamp = trust, inUse; doubts {
		t.addFault(Fault{Run: run, Damage: true, Owed: Coverage{Namespaces: t.Settings.Namespaces, Depth: Entities},
			Error: problem.New(problem.Corrupt, "incremental runs may have missed updates, because "+trust.Why, "Sync the kind. That run reads every entity.")})
	}
}
