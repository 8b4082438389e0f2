package rowenc

import (
	"bytes"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// A guard keeps protected properties out of overflow. They still go to their columns, so it reads the entity a second time.
type guard struct {
	filter *redact.Filter
	entity []byte
	reader wire.Reader
	// withheld names the overflowing properties of the row at hand that lost something, and gone those that lost all.
	withheld, gone []*wire.Name
}

// guarded returns what may stay of the properties that overflow, which are sorted by name.
func (e *Encoder) guarded(spilled []*wire.Value) (left []*wire.Value) {
	g := e.guard
	var rest []*wire.Value
	if entity, err := g.filter.Apply(g.entity); err == nil && g.reader.Read(entity) == nil {
		for i := range g.reader.Root.Items {
			rest = append(rest, &g.reader.Root.Items[i])
		}
	}
	sortByName(rest)
	g.withheld, g.gone = nil, nil
	for _, v := range spilled {
		at, found := slices.BinarySearchFunc(rest, v, compareNames)
		if found {
			left = append(left, rest[at])
		} else {
			g.gone = append(g.gone, v.Name)
		}
		if !found || !bytes.Equal(e.appendREST(nil, v), e.appendREST(nil, rest[at])) {
			g.withheld = append(g.withheld, v.Name)
		}
	}
	return left
}
