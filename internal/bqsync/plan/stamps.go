package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

var stampTypes = []bigquery.FieldType{bigquery.TimestampFieldType, bigquery.IntegerFieldType, bigquery.FloatFieldType, bigquery.StringFieldType}

// stampOf returns the property that updatedField resolves to in one table, or says why there is none. columns is nil if they are not known
// yet.
func stampOf(settings table.Values, trust stamp.Trust, columns *schema.Schema) (property, whyNone string) {
	rules, err := settings.Rules()
	usable := func(name string) bool {
		return err == nil && !rules.Alters(name) && (columns == nil || slices.Contains(stampTypes, columns.TypeOf(name)))
	}
	for _, name := range settings.UpdatedFields() {
		switch {
		case name != table.Auto:
			if usable(name) && !slices.Contains(trust.Unindexed, name) {
				return name, ""
			}
		case trust.Property == "" && !trust.Broken.IsZero():
			return "", fmt.Sprintf("updatedField=auto has given up its property until %s: %s", trust.Broken.Add(stamp.Distrust).Format(time.DateOnly), trust.Why)
		case trust.Property == "":
			return "", "updatedField=auto has found no property that every write changes: " + cmp.Or(trust.Why, "no run has read every entity yet")
		case usable(trust.Property):
			return trust.Property, ""
		default:
			return "", fmt.Sprintf("%q, which updatedField=auto had chosen, is no longer published unchanged", trust.Property)
		}
	}
	return "", fmt.Sprintf("the kind has no indexed timestamp, number or string that updatedField names (%.300s)", settings.UpdatedField)
}

// StampOf returns the property that a table's incremental runs use, according to its stored records. For an incremental table without one,
// it says why.
func StampOf(d table.Dataset, t table.Table) (property, whyNone string) {
	settings := table.Apply(d, t, table.Change{})
	switch {
	case !settings.Incremental || t.Source.System != "":
		return "", ""
	case t.Stamp.Setting == settings.UpdatedField && (t.Stamp.Property != "" || t.Stamp.WhyNone != ""):
		return t.Stamp.Property, t.Stamp.WhyNone
	}
	return stampOf(settings, t.Trust, nil)
}

// IsUndecided reports whether the table uses updatedField=auto, and no run has gathered evidence yet.
func (p Plan) IsUndecided() bool {
	return p.JudgesStamps && p.Settings.Incremental && p.Settings.ChoosesField() && p.Trust.Property == "" && p.Trust.Why == ""
}

// Foresee returns the property that incremental runs are expected to use in a table with those columns, or says why there is none. If no
// run has gathered evidence yet, it treats the sample as if it were the whole kind.
func (p Plan) Foresee(sample stamp.Evidence, columns *schema.Schema) (property, whyNone string) {
	if !p.JudgesStamps || !p.Settings.Incremental {
		return "", ""
	}
	if p.IsUndecided() {
		p.Trust = p.Trust.After(sample, stamp.Reading{At: time.Now(), Whole: true})
	}
	return stampOf(p.Settings, p.Trust, columns)
}

// Watches returns the properties that the run gathers evidence about, in a table with the given columns.
func (p Plan) Watches(columns *schema.Schema) []string {
	timestamps := columns.Timestamps()
	if p.readsWholeTable() {
		return stamp.Candidates(timestamps, append(p.Settings.UpdatedFields(), p.Trust.Property))
	}
	return slices.DeleteFunc(timestamps, func(property string) bool { return property != p.Stamp })
}

func (p Plan) readsWholeTable() bool { return p.Covers.ReadsAllOf(p.Settings.Namespaces) }

// LooksForMisses reports whether the run compares the entities' stamps with the table's, to count the writes that did not change the stamp.
func (p Plan) LooksForMisses() bool {
	return p.Stamp != "" && (p.Choice == ByVersions || p.ReadsEveryEntity() && p.Settings.Incremental && !p.InfersAfresh)
}

// A Verdict is what a run's evidence means for its table.
type Verdict struct {
	Trust stamp.Trust
	// Stamp is what updatedField resolves to after the run.
	Stamp table.Stamp
	// Turned means that updatedField=auto has given up the property that it had chosen. Doubts means, in addition, that the run did not
	// read the whole kind, so the table may still lack writes that earlier runs missed.
	Turned, Doubts bool
	Warnings       []string
}

// Judge weighs a run's evidence. columns are the table's columns after the run, or nil if the run staged no row.
func (p Plan) Judge(e stamp.Evidence, at time.Time, columns *schema.Schema) Verdict {
	if !p.JudgesStamps {
		return Verdict{Trust: p.Trust}
	}
	reading := stamp.Reading{At: at, Whole: p.readsWholeTable(), Property: p.Stamp}
	v := Verdict{Trust: p.Trust.After(e, reading), Stamp: table.Stamp{Setting: p.Settings.UpdatedField, Property: p.Stamp, WhyNone: p.WhyNoStamp}}
	if p.Settings.UpdatedField != "" && (columns != nil || p.Stamp == "" && p.Settings.ChoosesField() || v.Trust.Property != p.Trust.Property && !p.namesStamp()) {
		v.Stamp.Property, v.Stamp.WhyNone = stampOf(p.Settings, v.Trust, columns)
	}
	if named := slices.Contains(p.Settings.UpdatedFields(), v.Stamp.Property); named {
		reading.Property = v.Stamp.Property
		if objection := p.Trust.Objection(e, reading); objection != "" {
			v.Warnings = append(v.Warnings, fmt.Sprintf("Incremental runs miss a write that leaves updatedField as it was, and %s.%s "+
				"Make every write set it, or use updatedField=auto. A deep repair corrects the rows.", objection, e.Example(reading.Property)))
		}
	}
	v.Turned = p.Stamp != "" && !p.namesStamp() && v.Trust.Broken.Equal(at)
	v.Doubts = v.Turned && p.Settings.Incremental && !reading.Whole && !p.IsFlush
	if v.Stamp.Property == "" && p.Settings.Incremental && p.Settings.IncrementalProblem() == nil && (v.Turned || p.Publishes && reading.Whole) {
		v.Warnings = append(v.Warnings, "Syncs of this table read every entity, because "+v.Stamp.WhyNone+"."+e.Example(p.Stamp))
	}
	return v
}

func (p Plan) namesStamp() bool { return slices.Contains(p.Settings.UpdatedFields(), p.Stamp) }

// Advice says what a table that is synced in full would save by an updatedField that the evidence supports.
type Advice struct {
	UpdatedField string `json:"updatedField"`
	// BilledReads and MonthlyDollars are for incremental runs. The fields that start with Full are for full runs.
	BilledReads        int64   `json:"billedReads"`
	MonthlyDollars     float64 `json:"monthlyDollars"`
	FullBilledReads    int64   `json:"fullBilledReads"`
	FullMonthlyDollars float64 `json:"fullMonthlyDollars"`
}

// Advise returns advice for a full run that has found a usable updatedField in a kind of size m, and nil for any other run. It adds a
// warning if following the advice would save money.
func (p Plan) Advise(v Verdict, m Measure) (advice *Advice, warnings []string) {
	if p.Settings.Incremental || p.Choice != Scan || !p.readsWholeTable() || v.Trust.Property == "" {
		return nil, nil
	}
	auto := p.Settings
	auto.Incremental, auto.UpdatedField = true, table.Auto
	now, then := MonthOf(p.Settings, false, m, nil), MonthOf(table.Dataset{}.Scheduled(table.Table{}, auto), true, m, nil)
	advice = &Advice{UpdatedField: v.Trust.Property, BilledReads: then.Sync.BilledReads, MonthlyDollars: then.Dollars,
		FullBilledReads: now.Sync.BilledReads, FullMonthlyDollars: now.Dollars}
	if then.Dollars < now.Dollars && !p.Settings.AlwaysFull {
		warnings = []string{fmt.Sprintf("Property %q has followed every write. With updatedField=auto, a sync would bill about %d reads and not %d, "+
			"and a month would cost %s and not %s, if 1%% of the entities change each day.",
			advice.UpdatedField, advice.BilledReads, advice.FullBilledReads, price.Format(then.Dollars), price.Format(now.Dollars))}
	}
	return advice, warnings
}
