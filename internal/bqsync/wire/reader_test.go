package wire

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"
)

// Whole entities are compared with the protobuf library in package rowenc's tests.

func field(number uint64, content ...[]byte) []byte {
	return AppendBytes(nil, number<<3|delimited, slices.Concat(content...))
}

func property(name string, value []byte) []byte {
	return field(3, field(1, []byte(name)), field(2, value))
}

func result(kind string, properties ...[]byte) []byte {
	key := field(1, field(2, field(1, []byte(kind)), AppendVarint(nil, 2<<3|varint, 1)))
	return field(1, key, slices.Concat(properties...))
}

func TestVarintsAgreeWithTheLibrary(t *testing.T) {
	for bit := range 64 {
		for _, x := range []uint64{1<<bit - 1, 1 << bit, 0xa5c3_96f0_5a3c_690f >> bit} {
			want := protowire.AppendVarint([]byte{8}, x)
			if got := AppendVarint(nil, 8, x); !bytes.Equal(got, want) {
				t.Errorf("%#x is written as %x, want %x", x, got, want)
			}
			followed := append(want[1:], make([]byte, 8)...)
			for end := range followed {
				got, size := consumeVarint(followed[:end])
				if want, wantSize := protowire.ConsumeVarint(followed[:end]); got != want || size != wantSize {
					t.Errorf("%x is read as %#x in %d bytes, want %#x in %d", followed[:end], got, size, want, wantSize)
				}
			}
		}
	}
}

func TestReadRefusesWhatDatastoreCannotSend(t *testing.T) {
	text := func(s string) []byte { return field(17, []byte(s)) }
	time := func(seconds, nanos int64) []byte {
		return field(10, AppendVarint(AppendVarint(nil, 1<<3|varint, uint64(seconds)), 2<<3|varint, uint64(nanos)))
	}
	var r Reader
	if err := r.Read(result("K", property("a", text("é")), property("b", time(maxSeconds, 1e9-1)))); err != nil {
		t.Fatalf("a sound entity is refused: %v", err)
	}
	for name, msg := range map[string][]byte{
		"a kind that is not UTF-8":     result("\xff"),
		"a name that is not UTF-8":     result("K", property("\xff", text("a"))),
		"a string that is not UTF-8":   result("K", property("a", text("\xff"))),
		"the same, in a long string":   result("K", property("a", text(strings.Repeat("a", 20_000)+"\xff"))),
		"a time after the year 9999":   result("K", property("a", time(maxSeconds+1, 0))),
		"a time before the year 1":     result("K", property("a", time(minSeconds-1, 0))),
		"a second of nanoseconds":      result("K", property("a", time(0, 1e9))),
		"a string that is cut short":   result("K", property("a", text("abc")[:5]), property("b", text("abc"))),
		"a property that is cut short": result("K", property("a", text("abc"))[:12]),
	} {
		for try := range 2 { // the second time, the Reader knows the names
			if err := r.Read(msg); !errors.Is(err, ErrMalformed) {
				t.Errorf("%s, try %d: got %v", name, try, err)
			}
		}
	}
}

// A Reader takes one path for an entity that has most of the names that it knows, and another for one that has few.
func TestEachValueKeepsItsName(t *testing.T) {
	names := []string{"", "\x00", "a", "a\x00", "sixteen bytes...", "sixteen bytes...a", "sixteen bytes...b", strings.Repeat("n", 200)}
	for i := range 40 {
		names = append(names, fmt.Sprint("name", i))
	}
	sizes := rapid.SampledFrom([]int{0, 1, 100, 127, 128, 1<<14 - 20, 1 << 14})
	rapid.Check(t, func(t *rapid.T) {
		var r Reader
		for range 5 {
			want, got := map[string]string{}, map[string]string{}
			var properties [][]byte
			for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom(names), rapid.ID).Draw(t, "names") {
				want[name] = name + strings.Repeat("v", sizes.Draw(t, "size"))
				properties = append(properties, property(name, field(17, []byte(want[name]))))
			}
			if err := r.Read(result("K", properties...)); err != nil {
				t.Fatal(err)
			}
			for i, v := range r.Root.Items {
				if got[string(v.Name.Text)] = string(v.Bytes); int(v.Top) != i {
					t.Fatalf("property %d has Top %d", i, v.Top)
				}
			}
			if !maps.Equal(got, want) || len(r.Root.Items) != len(want) {
				t.Fatalf("got %.20q, want %.20q", got, want)
			}
		}
	})
}
