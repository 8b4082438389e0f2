package table

import "time"

// A Retention is how long history keeps a version after it was closed. Zero means that there is no history.
type Retention time.Duration

// Forever keeps every version.
const Forever Retention = endless

var retentions = spans[Retention]{endless: "forever", longest: 36500 * day, examples: "90d"}

// String returns the retention as a request gives it.
func (r Retention) String() string { return retentions.format(r) }

// Cutoff returns the time before which closed versions have expired, or zero if none does.
func (r Retention) Cutoff(now time.Time) time.Time {
	if r == Forever {
		return time.Time{}
	}
	return now.Add(-time.Duration(r))
}
