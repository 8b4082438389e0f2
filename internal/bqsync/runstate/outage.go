package runstate

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

const (
	// Patience is how long a run waits for a backend. It outlasts a daily quota.
	Patience = 36 * time.Hour

	// BigQuery asks for pauses that double up to 32 seconds. An outage that outlasts many of those gets longer ones.
	shortestOutagePause = 2 * time.Second
	usualOutagePause    = 32 * time.Second
	longestOutagePause  = 8 * usualOutagePause

	leastWaitForRows = 5 * time.Second
)

// An Outage is a period in which a run's BigQuery jobs fail.
type Outage struct {
	Since time.Time `json:"since"`
	Retry time.Time `json:"retry"` // when the next round is due
	Cause string    `json:"cause"`
	// UnseenSince is when a job first missed staged rows, or zero.
	UnseenSince time.Time `json:"unseenSince,omitzero"`
}

// Pause returns how long to wait before trying again.
func (o Outage) Pause(now time.Time) time.Duration {
	lasted, pause := now.Sub(o.Since), shortestOutagePause
	for pause < usualOutagePause && pause <= lasted || pause < longestOutagePause && pause <= lasted/20 {
		pause *= 2
	}
	return pause
}

// Postpone notes that the run's job has failed for good, and readies the run to try another.
// One that was publishing steps back, so that it can be cancelled or restricted while it waits.
// An erase does not step back once one of its statements has taken effect.
func (r *Run) Postpone(cause *warehouse.OutageError, now time.Time) {
	outage := *cmp.Or(r.Outage, &Outage{Since: now})
	if outage.Cause = cause.Message; cause.UnseenRows && outage.UnseenSince.IsZero() {
		outage.UnseenSince = now
	}
	outage.Retry, r.Outage = now.Add(outage.Pause(now)), &outage
	if r.Round++; r.Phase != Publish || r.Work.Erasing.Done > 0 {
		return
	}
	r.Phase, r.History, r.Work.Jobs = Extend, r.History[:max(1, len(r.History)-1)], nil
	if r.Erases() {
		r.Phase, r.Work.Erasing = Plan, Erasing{}
	}
}

// IsPaused reports whether the run's next round is not due yet. The margin is for Cloud Tasks' clock.
func (r *Run) IsPaused(now time.Time) bool {
	return r.Outage != nil && now.Add(time.Second).Before(r.Outage.Retry)
}

// HasWaitedEnough reports whether the run should give up on its outage. It waits for
// staged rows about as long as it would take to read them again.
func (r *Run) HasWaitedEnough(cause *warehouse.OutageError, now time.Time) bool {
	if !cause.UnseenRows {
		return now.Sub(r.Outage.Since) > Patience
	}
	var reading time.Duration
	for i, start := range r.History[:len(r.History)-1] {
		if start.Phase.HasRanges() {
			reading += r.History[i+1].At.Sub(start.At)
		}
	}
	return now.Sub(r.Outage.UnseenSince) > max(leastWaitForRows, reading)
}

// Retrying says what the run is trying again, or returns "".
func (r *Run) Retrying() string {
	if r.Outage == nil || r.Trouble != "" {
		return r.Trouble
	}
	return fmt.Sprintf("since %s: %s", r.Outage.Since.Format(time.RFC3339), r.Outage.Cause)
}
