package table

import (
	"hash/fnv"
	"slices"
	"time"
)

// An Interval is the time between scheduled runs. Zero is not set.
type Interval time.Duration

// Never turns off the scheduled runs that a table would get from its dataset or from updatedField=auto.
const Never Interval = endless

var intervals = spans[Interval]{endless: "never", longest: 366 * day, examples: "1h or 30d"}

const (
	impliedRepairs = Interval(30 * day)
	// repairTries is how many times a failing repair is tried within one repairEvery.
	repairTries = 4
)

// String returns the interval as a request gives it.
func (i Interval) String() string { return intervals.format(i) }

// Duration returns the time between runs, or zero if there are none.
func (i Interval) Duration() time.Duration {
	if i == Never {
		return 0
	}
	return time.Duration(i)
}

// Scheduled adjusts a result of Apply to the every and repairEvery that the sweep uses for the table. It drops
// a dataset's schedule that does not apply, and adds the repairs that updatedField=auto implies.
func (d Dataset) Scheduled(t Table, v Values) Values {
	if (v.Every != 0 || v.RepairEvery != 0) && !d.Reaches(t) {
		v.Every, v.RepairEvery = t.Settings.Every, t.Settings.RepairEvery
	}
	if v.RepairEvery == 0 && v.Incremental && v.ChoosesField() && (t.Settings.ChoosesField() || d.Reaches(t)) {
		v.RepairEvery = impliedRepairs
	}
	return v
}

// Reaches reports whether the dataset's schedule applies to the table. Without a file, that schedule replaces
// kind=* requests, so it applies only to the tables that such a request would sync.
func (d Dataset) Reaches(t Table) bool {
	return d.File != nil || t.Source.System == "" && t.Source.Database == d.Database && !d.Settings.ExcludesKind(t.Source.Kind)
}

// Tried records when the sweep last tried to start each kind of run, so that a run that fails is not repeated,
// and paid for, at every sweep.
type Tried struct {
	Sync   time.Time `json:"sync,omitzero"`
	Repair time.Time `json:"repair,omitzero"`
	// Revision is that of the dataset's file at the time. A later file may fix the failure, so it is tried at once.
	Revision int64 `json:"revision,omitempty"`
}

// A Duty is the kind of run that is due according to a table's schedule.
type Duty int

// The duties.
const (
	NoDuty Duty = iota
	SyncDuty
	RepairDuty
)

// A Schedule says when a table's next runs are due. A zero time is never.
type Schedule struct {
	Settings     Values
	Sync, Repair time.Time
}

// ScheduleOf returns a table's schedule. A run that is due at once is due at now.
func ScheduleOf(d Dataset, t Table, now time.Time) Schedule {
	s := Schedule{Settings: d.Scheduled(t, Apply(d, t, Change{}))}
	tried := t.tried(d)
	if every := s.Settings.Every.Duration(); every > 0 {
		s.Sync = NextTick(t.Ref.String(), every, later(t.SyncedAt(), tried.Sync))
		if tried.Sync.IsZero() && (t.SyncedAt().IsZero() || t.Forgotten || t.RewriteReason(s.Settings) != "" || d.Owes(t) != "") {
			s.Sync = now
		}
	}
	if every := s.Settings.RepairEvery.Duration(); every > 0 && t.IsPublished() && !t.Forgotten {
		name := t.Ref.String() + " repair"
		s.Repair = later(NextTick(name, every, t.ReadWholeAt()), NextTick(name, every/repairTries, tried.Repair))
	}
	return s
}

func (t Table) tried(d Dataset) Tried {
	if revision := d.Revision(); revision > t.Tried.Revision {
		return Tried{Revision: revision}
	}
	return t.Tried
}

// Due returns the run that is due. A deep repair does a sync's work too.
func (s Schedule) Due(now time.Time) Duty {
	switch {
	case !s.Repair.IsZero() && !s.Repair.After(now):
		return RepairDuty
	case !s.Sync.IsZero() && !s.Sync.After(now):
		return SyncDuty
	}
	return NoDuty
}

// Try records that the sweep is about to start a run.
func (t *Table) Try(d Dataset, duty Duty, now time.Time) {
	if t.Tried = t.tried(d); duty == RepairDuty {
		t.Tried.Repair = now
	} else {
		t.Tried.Sync = now
	}
}

// IsSyncing reports whether a run over the whole kind is under way or waiting.
func (t *Table) IsSyncing() bool {
	return slices.ContainsFunc(t.line(), func(p *Place) bool { return p.Whole && !p.Stopped })
}

// NextTick returns when something that was last done at last is due again: after more than half of every, and
// at most all of it. The exact time depends on a hash of name, so tables that were synced together spread out,
// and then each repeats at intervals of every.
func NextTick(name string, every time.Duration, last time.Time) time.Time {
	half := every / 2
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(Digest(name))) // FNV alone keeps similar names close together
	offset := time.Duration(hash.Sum64() % uint64(half))
	return last.Add(every - offset).Truncate(half).Add(offset)
}

// overdueAfter returns the age at which a scheduled run counts as missed. It allows time for the next sweep
// and for the run itself.
func overdueAfter(every time.Duration) time.Duration {
	return every + min(every, max(every/4, time.Hour))
}
