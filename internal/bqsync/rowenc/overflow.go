package rowenc

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// An entity has at most 1 MiB, but as JSON it can take many times that, and
// one write to BigQuery must stay under 10 MB.
const (
	maxRowBytes = 9_000_000
	// outsizeColumnBytes leaves room for a whole entity in compressed overflow.
	outsizeColumnBytes = 6_500_000
)

const packedName = "__packed__"

// spill sends the top-level properties that v was made from to overflow.
func (e *Encoder) spill(v *wire.Value, why reason) {
	if !v.Is(wire.Folded) {
		e.reasons[v.Top], e.spills = max(e.reasons[v.Top], why), true
		return
	}
	for i := range v.Items {
		if member := &v.Items[i]; !member.Empty() {
			e.spill(member, why)
		}
	}
}

// appendOverflow appends the __overflow__ column, if anything overflows.
func (e *Encoder) appendOverflow(dst []byte) []byte {
	properties := e.reader.Root.Items
	if e.spilled = e.spilled[:0]; !e.spills && !e.reader.Root.Is(wire.Clashed) {
		return dst
	}
	for i := range properties {
		if properties[i].Is(wire.Clashed) {
			e.reasons[i] = max(e.reasons[i], reasonClash)
		}
		if e.reasons[i] != 0 {
			e.spilled = append(e.spilled, &properties[i])
		}
	}
	sortByName(e.spilled)
	if e.overflowing = e.spilled; e.guard != nil {
		if e.overflowing = e.guarded(e.spilled); len(e.overflowing) == 0 {
			return dst
		}
	}
	dst, start := wire.Begin(dst, e.plan.system.overflow)
	return wire.End(e.appendSpilled(dst), start)
}

func (e *Encoder) appendSpilled(dst []byte) []byte {
	dst = append(dst, '{')
	for _, v := range e.overflowing {
		dst = append(e.appendREST(append(keypath.AppendQuoted(dst, v.Name.Text), ':'), v), ',')
	}
	return closeList(dst, '}')
}

// appendOutsize appends the properties of an entity whose row would not fit in room bytes. It moves the
// largest properties to overflow, and compresses the overflow if the row is still too large.
func (e *Encoder) appendOutsize(dst []byte, members []wire.Value, room int) []byte {
	start := len(dst)
	fitting := e.spillLargest(members)
	e.opener.total = 0
	dst = e.appendMembers(dst, e.plan.top, fitting)
	if row := e.appendOverflow(dst); len(row)-start <= room {
		return row
	}
	packed := new(content.Deflater).Deflate(nil, e.appendSpilled(nil), content.Zlib)
	for _, v := range e.spilled {
		e.reasons[v.Top] = reasonPacked
	}
	dst, start = wire.Begin(dst, e.plan.system.overflow)
	dst = appendBase64(append(dst, `{"`+packedName+`":{"blobValue":`...), packed)
	return wire.End(append(dst, `,"meaning":22}}`...), start)
}

// spillLargest sends the largest members to overflow until the columns of the rest fit in outsizeColumnBytes. It returns the rest.
func (e *Encoder) spillLargest(members []wire.Value) []wire.Value {
	sizes := make(map[*wire.Name]int, len(members))
	var column []byte
	for i := range members {
		e.opener.total = 0
		column = e.appendMembers(column[:0], e.plan.top, members[i:i+1])
		sizes[members[i].Name] = len(column)
	}
	ranked := slices.SortedFunc(slices.Values(members), func(a, b wire.Value) int {
		return cmp.Or(sizes[a.Name]-sizes[b.Name], bytes.Compare(a.Name.Text, b.Name.Text))
	})
	kept, total := 0, 0
	for i := range ranked {
		if total += sizes[ranked[i].Name]; total <= outsizeColumnBytes {
			kept++
		} else {
			e.spill(&ranked[i], reasonOutsize)
		}
	}
	return ranked[:kept]
}
