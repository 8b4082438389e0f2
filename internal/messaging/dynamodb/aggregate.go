package dynamodb

import (
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/messaging"
)

// add counts a user who had not reacted, and returns their reactor.
func (a *aggregateRow) add(user string, at time.Time) *reactor {
	a.Version++
	a.Count++
	added := &reactor{User: user, Time: at, Version: a.Version}
	a.offer(*added)
	return added
}

// remove uncounts a user who has not boosted. Their place in the sample is not refilled.
func (a *aggregateRow) remove(user string) {
	a.Version++
	a.Count--
	a.withdraw(user)
}

// boost credits a user, whose reactor is nil if they had not reacted, and returns it as it becomes.
func (a *aggregateRow) boost(existing *reactor, user string, at time.Time, amount uint64) *reactor {
	var booster reactor
	if existing == nil {
		booster = *a.add(user, at)
	} else {
		booster = *existing
		a.Version++
	}
	if booster.BoostTotal == 0 {
		a.Boosters++
	}
	booster.BoostTotal += amount
	a.BoostTotal += amount
	a.offer(booster)
	return &booster
}

// offer puts a reactor into the sample if it ranks high enough. The sample stays a prefix of the whole list of reactors:
// while it has room it holds every booster, and the offered reactor is either a booster or the latest of the rest, so
// nobody outside the sample ranks above them.
func (a *aggregateRow) offer(r reactor) {
	a.withdraw(r.User)
	a.Sample = append(a.Sample, r)
	slices.SortFunc(a.Sample, func(x, y reactor) int { return messaging.ReactorOrder(x.public(), y.public()) })
	a.Sample = a.Sample[:min(len(a.Sample), messaging.MaxStoredSampleReactors)]
}

func (a *aggregateRow) withdraw(user string) {
	a.Sample = slices.DeleteFunc(a.Sample, func(r reactor) bool { return r.User == user })
}

// agreesWith reports whether the aggregate is consistent with the user's reactor row. r is nil if the user has none.
func (a aggregateRow) agreesWith(user string, r *reactor) bool {
	sampled := slices.IndexFunc(a.Sample, func(s reactor) bool { return s.User == user })
	switch {
	case r == nil:
		return sampled < 0
	case sampled >= 0:
		return a.Sample[sampled].Version == r.Version && a.Sample[sampled].BoostTotal == r.BoostTotal
	}
	return a.Count > uint64(len(a.Sample)) && a.Version >= r.Version && a.BoostTotal >= r.BoostTotal
}

// reaction returns nil if the emoji was never used.
func (a aggregateRow) reaction(self *reactor) *messaging.Reaction {
	if a.Version == 0 {
		return nil
	}
	reaction := &messaging.Reaction{
		Emoji: a.Emoji, Count: a.Count, Version: a.Version, BoostTotal: a.BoostTotal,
		Sample: convert(a.Sample[:min(len(a.Sample), messaging.MaxSampleReactors)], reactor.public),
	}
	if self != nil {
		reaction.Self = new(self.public())
	}
	return reaction
}
