package datastore

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// probesAtOnce is how many distances are probed in parallel in the search for a span's
// end. More probes cost more billed reads, but fewer round trips.
const probesAtOnce = 6

// Cuts implements source.Reader.
func (r *Reader) Cuts(ctx context.Context, earlier, left source.Part, pieces int) ([]string, error) {
	if left.Content == source.Stamps || earlier.Namespace != left.Namespace {
		return nil, nil
	}
	from, errFrom := placeOf(earlier)
	to, errTo := placeOf(left)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return nil, err
	}
	keys, err := r.extrapolate(ctx, to.span, from.span.After, pieces)
	var cuts []string
	for _, key := range keys {
		cuts = append(cuts, keypath.Text(key))
	}
	return cuts, err
}

// Ahead implements source.Reader.
func (r *Reader) Ahead(left source.Part, cuts []string) []string {
	at, errPlace := placeOf(left)
	return slices.DeleteFunc(slices.Clone(cuts), func(cut string) bool {
		key, err := keypath.ParseText(cut, left.Namespace)
		return errPlace != nil || err != nil || len(at.span.inside([]*datastorepb.Key{key})) == 0
	})
}

// extrapolate returns keys that cut the rest of a span into at most parts pieces. It is for spans that
// __scatter__ did not divide well. No piece is meant to be smaller than the keys read so far, from first to
// within.After. The keys need not exist, and a poor choice costs only time.
func (r *Reader) extrapolate(ctx context.Context, within span, first *datastorepb.Key, parts int) ([]*datastorepb.Key, error) {
	line, ok := lineThrough(first, within.After)
	if !ok {
		return nil, nil
	}
	// A query in descending key order would need an index. The span's end is found instead by asking
	// whether any entity lies beyond each of a series of growing distances.
	var distances []float64
	for d := line.stride; len(within.inside(line.keysAt(d))) > 0; d *= 2 {
		distances = append(distances, d)
	}
	occupied, err := r.countOccupied(ctx, within, line, distances)
	if err != nil || occupied == 0 {
		return nil, err
	}
	extent := distances[occupied-1] * 1.5
	parts = max(2, int(min(float64(parts), extent/line.stride)))
	var points []*datastorepb.Key
	for i := 1; i < parts; i++ {
		points = append(points, line.keysAt(extent*float64(i)/float64(parts))...)
	}
	return within.inside(slices.CompactFunc(points, func(a, b *datastorepb.Key) bool { return keypath.Compare(a, b) == 0 })), nil
}

// countOccupied returns how many of the growing distances have entities beyond them.
func (r *Reader) countOccupied(ctx context.Context, within span, line keyLine, distances []float64) (int, error) {
	low, high := 0, len(distances)
	for low < high {
		n := min(probesAtOnce, high-low)
		index := func(probe int) int { return low + probe*(high-low)/n }
		found := make([]bool, n)
		group, ctx := errgroup.WithContext(ctx)
		for probe := range n {
			beyond := span{Namespace: within.Namespace, Start: line.keysAt(distances[index(probe)])[0], End: within.End}
			group.Go(func() (err error) {
				found[probe], err = r.holdsAny(ctx, beyond)
				return err
			})
		}
		if err := group.Wait(); err != nil {
			return 0, err
		}
		switch empty := slices.Index(found, false); empty {
		case 0:
			high = low
		case -1:
			low = index(n-1) + 1
		default:
			low, high = index(empty-1)+1, index(empty)
		}
	}
	return low, nil
}

// A keyLine lays keys out on a number line, along the one path element in which two keys differ.
type keyLine struct {
	parent  []*datastorepb.Key_PathElement
	element func(distance float64) *datastorepb.Key_PathElement // nil past the end of the line
	stride  float64                                             // from the first key to the second
}

// keysAt returns the key at a distance past the second key, or none.
func (l keyLine) keysAt(distance float64) []*datastorepb.Key {
	element := l.element(distance)
	if element == nil {
		return nil
	}
	return []*datastorepb.Key{{Path: append(slices.Clone(l.parent), element)}}
}

func lineThrough(from, to *datastorepb.Key) (keyLine, bool) {
	for i, b := range to.GetPath() {
		if i == len(from.GetPath()) {
			break
		}
		a := from.GetPath()[i]
		if proto.Equal(a, b) {
			continue
		}
		if a.GetKind() != b.GetKind() || (a.GetName() == "") != (b.GetName() == "") {
			break
		}
		line := idLine(a, b)
		if b.GetName() != "" {
			line = nameLine(a, b)
		}
		line.parent = to.GetPath()[:i]
		return line, line.stride > 0
	}
	return keyLine{}, false
}

func idLine(a, b *datastorepb.Key_PathElement) keyLine {
	return keyLine{
		stride: float64(b.GetId()) - float64(a.GetId()),
		element: func(distance float64) *datastorepb.Key_PathElement {
			position := float64(b.GetId()) + distance
			if position >= math.MaxInt64 {
				return nil
			}
			id := int64(position)
			if id == 0 {
				id = 1 // no entity has the ID 0
			}
			return &datastorepb.Key_PathElement{Kind: b.GetKind(), IdType: &datastorepb.Key_PathElement_Id{Id: id}}
		},
	}
}

// nameLine reads the part of a name around the first difference as a number.
// The alphabet is the narrowest that fits, so that counters and hashes spread evenly.
func nameLine(a, b *datastorepb.Key_PathElement) keyLine {
	const digitsBefore, digitsAfter = 3, 4
	from, to := []rune(a.GetName()), []rune(b.GetName())
	differ := 0
	for differ < min(len(from), len(to)) && from[differ] == to[differ] {
		differ++
	}
	alphabet := alphabetOf(string(from[differ:min(len(from), differ+2)]) + string(to[differ:min(len(to), differ+2)]))
	start := differ
	for start > 0 && differ-start < digitsBefore && strings.ContainsRune(alphabet, to[start-1]) {
		start--
	}
	digits, base := differ-start+digitsAfter, float64(len(alphabet))
	position := func(name []rune) (p float64) {
		for i := start; i < start+digits; i++ {
			p *= base
			if i < len(name) {
				digit, _ := slices.BinarySearch([]rune(alphabet), name[i])
				p += min(float64(digit), base-1)
			}
		}
		return p
	}
	return keyLine{
		stride: position(to) - position(from),
		element: func(distance float64) *datastorepb.Key_PathElement {
			p, tail := math.Floor(position(to)+distance), make([]byte, digits)
			for i := range slices.Backward(tail) {
				tail[i], p = alphabet[int(math.Mod(p, base))], math.Floor(p/base)
			}
			name := string(to[:start]) + string(tail)
			if p > 0 || len(name) > maxNameBytes || strings.HasPrefix(name, "__") {
				return nil
			}
			return &datastorepb.Key_PathElement{Kind: b.GetKind(), IdType: &datastorepb.Key_PathElement_Name{Name: name}}
		},
	}
}

const maxNameBytes = 1500

func alphabetOf(sample string) string {
	const decimal, lower = "0123456789", "abcdefghijklmnopqrstuvwxyz"
	for _, alphabet := range []string{decimal, decimal + "abcdef", decimal + lower} {
		if strings.Trim(sample, alphabet) == "" {
			return alphabet
		}
	}
	return "-." + decimal + "@" + strings.ToUpper(lower) + "_" + lower
}
