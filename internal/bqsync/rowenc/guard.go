package rowenc

import (
	"bytes"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// A guard keeps guarded properties out of overflow. Those properties must still reach their own
// columns, so the guard filters and reads a second copy of the entity.
type guard struct {
	filter *redact.Filter
	entity []byte
	reader wire.Reader
	// withheld names the current row's overflowing properties that lost some of their value. gone names those that lost all of it.
	withheld, gone []*wire.Name
}

// guarded returns the spilled properties without their guarded parts. Both lists are sorted by name.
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
