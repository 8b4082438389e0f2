package entityproto_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/entityproto"
	"github.com/kindsync/kindsync/internal/entityproto/entityprototest"
)

func prose(start string) []byte {
	return []byte(start + strings.Repeat(" is how some ordinary text begins, and it goes on.", 20_000))
}

func TestOrdinaryBlobsFailCheaply(t *testing.T) {
	blobs := [][]byte{prose("just so"), prose("really"), prose("zebra"), []byte("jr"), []byte("rz")}
	random := rand.NewChaCha8([32]byte{})
	for i := range 300 {
		noise := make([]byte, 4096)
		_, _ = random.Read(noise) // It never fails.
		noise[0] = "jrz"[i%3]
		blobs = append(blobs, noise)
	}
	var allocations float64
	for _, b := range blobs {
		allocations += testing.AllocsPerRun(5, func() {
			if _, err := entityproto.Decode(b); err == nil {
				t.Fatalf("%.40q decodes", b)
			}
		})
	}
	// Each needs an entity, and a few seem by chance to hold a name.
	if mean := allocations / float64(len(blobs)); mean > 1.5 {
		t.Errorf("a failure allocates %.2f times on average", mean)
	}
}

func TestMemoryIsLinear(t *testing.T) {
	large := rawProperty("a", meaningField(14), stringField(strings.Repeat("x", 1<<20)))
	for name, c := range map[string]struct {
		given   []byte
		perByte uint64
	}{
		"deep":                   {nest(large, 50, nil), 2},
		"too deep":               {nest(large, 60, nil), 2},
		"damaged at every level": {nest(large, 50, []byte{0}), 2},
		"groups left open":       {bytes.Repeat([]byte("{"), 1<<20), 1},
		"many elements":          {bytes.Repeat(indexedProperty("a", multipleField), 1<<16), 50},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = entityproto.Decode(c.given) // Only the cost matters here.
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > c.perByte*uint64(len(c.given)) {
			t.Errorf("%s: %d bytes took %d bytes of memory", name, len(c.given), used)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for _, c := range []struct {
		name  string
		given []byte
	}{
		{"every type", entityprototest.Marshal(everyType())},
		{"a megabyte of text", prose("really")},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, _ = entityproto.Decode(c.given) // Text is meant to fail.
			}
		})
	}
}
