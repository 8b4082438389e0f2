package gcpace

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"
)

func TestPercent(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		live, scanned uint64
		want          int
	}{
		"before the first collection": {0, 0, 400},
		"a small heap":                {8 * mib, 6 * mib, 200},
		"mostly buffers":              {160 * mib, 6 * mib, 10},
		"all pointers":                {160 * mib, 160 * mib, 100},
		"nothing but buffers":         {4000 * mib, mib, 1},
	} {
		if got := percent(c.live, c.scanned); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func currentPercent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestStartFollowsTheHeapUnlessGOGCIsSet(t *testing.T) {
	t.Setenv("GOGC", "77")
	debug.SetGCPercent(77)
	if Start(); currentPercent() != 77 {
		t.Fatalf("GOGC was overridden with %d", currentPercent())
	}

	t.Setenv("GOGC", "")
	Start()
	collectUntil := func(reached func() bool) { // the test's timeout ends a failure
		for runtime.GC(); !reached(); runtime.GC() {
			time.Sleep(time.Millisecond)
		}
	}
	buffer := make([]byte, 8*leastGarbage)
	collectUntil(func() bool { return currentPercent() < 20 })
	runtime.KeepAlive(buffer)
	collectUntil(func() bool { return currentPercent() > 100 })
}
