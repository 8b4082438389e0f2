package schema

import (
	"cmp"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// Recount returns s without the provisional columns whose type most values disagree with, so that Extend infers them again. fits has
// the number of values that fitted each provisional column, with parents before their fields. p has every value that did not fit.
func Recount(s *Schema, p *Profile, fits []int64) *Schema {
	recounted := &Schema{s.Top().clone()}
	fitsOf := map[*Column]int64{}
	recounted.walk("", func(c *Column, _ string) {
		if at := len(fitsOf); c.Provisional && at < len(fits) {
			fitsOf[c] = fits[at]
		}
	})
	recounted.recount(p.trimmed(), fitsOf, 1)
	return recounted
}

func (l *Level) recount(seen *node, fitsOf map[*Column]int64, depth int) {
	l.Fields = slices.DeleteFunc(l.Fields, func(c *Column) bool {
		n := cmp.Or(seen.children[c.Property], nothing)
		if fits, counted := fitsOf[c]; counted && !l.Closed && c.isOutvoted(*n, fits, depth) {
			l.Earlier = append(slices.Clip(l.Earlier), c)
			return true
		}
		if c.Kind() == wire.Entity {
			c.recount(n, fitsOf, depth+1)
		}
		return false
	})
}

func (c *Column) isOutvoted(n node, fits int64, depth int) bool {
	kind := c.Kind()
	if kind == wire.Odd || c.Form == FormHashed || n.seen()&^(1<<kind) == 0 {
		return false
	}
	if kind == wire.Double {
		n.votes[wire.Integer] = 0 // integers fit a FLOAT column, so fits counts them already
	}
	n.votes[kind], n.lone = addVotes(0, uint32(min(fits, 1<<31))), n.lone|1<<kind
	// The profile may have seen none of the entities that gave a record its fields.
	n.crowded = n.crowded || kind == wire.Entity
	winner := n.kind(depth)
	return winner != kind && (kind != wire.Integer || winner != wire.Double)
}
