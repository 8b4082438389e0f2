package main

import (
	"errors"
	"log"
	"net/url"
	"os"
	"testing"

	"github.com/kindsync/kindsync/bench/baseline"
	"github.com/kindsync/kindsync/bench/workload"
)

// TestMain lets the test binary serve as the baselines' process, which spares a build.
func TestMain(m *testing.M) {
	if len(os.Args) == 1 && os.Getenv("SERVICE_URL") != "" {
		log.Fatal(baseline.Serve())
	}
	m.Run()
}

func TestBaselines(t *testing.T) {
	ctx := t.Context()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	r, err := newRig(ctx, "test", options{runs: 1, scale: 1}, programs{module: "..", baseline: self})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.close(); err != nil {
			t.Error(err)
		}
	})
	load := func(t *testing.T, shape workload.Shape, entities int) *kind {
		t.Helper()
		k, err := r.load(ctx, shape, scatteredIDs(entities))
		if err != nil {
			t.Fatal(err)
		}
		return k
	}

	loadItems := func(shape workload.Shape, items int) *kind {
		k, err := r.loadItems(ctx, shape, scatteredIDs(items))
		if err != nil {
			t.Fatal(err)
		}
		return k
	}

	// Enough for several ranges, each of several tasks.
	flat := load(t, workload.Flat, 700)
	for _, tc := range []struct {
		method method
		kind   *kind
	}{
		{managedWriter, flat},
		{inserter, flat},
		{taskChain, flat},
		{managedWriter, load(t, workload.Nested, 30)},
		{managedWriter, load(t, workload.Wide, 5)},
		{managedWriter, load(t, workload.Dotted, 30)},
		{managedWriter, load(t, workload.Blobs, 25)},
		{managedWriter, load(t, workload.Overflow, 30)},
		{managedWriter, load(t, workload.RedactedFlat, 30)},
		{managedWriter, load(t, workload.Documents, 30)},
		{managedWriter, load(t, workload.RedactedDocuments, 30)},
		{itemScanner, loadItems(workload.Flat, 30)},
		{itemScanner, loadItems(workload.Nested, 30)},
		{itemScanner, loadItems(workload.Blobs, 150)}, // more than a page in each segment
	} {
		t.Run(tc.method.path[len("/sync/"):]+" copies "+tc.kind.shape.Name, func(t *testing.T) {
			if _, err := r.baselineSync(ctx, tc.kind, 0, tc.method)(); err != nil {
				t.Error(err)
			}
		})
	}

	t.Run("a wrong table yields no figure", func(t *testing.T) {
		k := load(t, workload.Flat, 10)
		id := scatteredIDs(1)[0]
		_, k.digests[id] = k.shape.Entity(k.name, id, 1) // a revision that Datastore never held
		if _, err := r.baselineSync(ctx, k, 0, managedWriter)(); !errors.Is(err, errWrongRows) {
			t.Errorf("got %v, want %v", err, errWrongRows)
		}
	})

	for _, tc := range []struct {
		fault    string
		shape    workload.Shape
		settings url.Values
	}{
		{"a value that is not hashed", workload.RedactedFlat, url.Values{"exclude": {"note,token"}, "hash": {"email"}}},
		{"an excluded value in overflow", workload.RedactedFlat, url.Values{"exclude": {"token"}, "hash": {"email,name"}}},
		{"an excluded value inside JSON", workload.RedactedDocuments, url.Values{"json": {"state"}}},
		{"a value missing inside JSON", workload.Documents, url.Values{"json": {"state"}, "exclude": {"qty"}}},
	} {
		t.Run(tc.fault+" yields no figure", func(t *testing.T) {
			k := load(t, tc.shape, 10)
			k.settings = tc.settings
			if _, err := r.baselineSync(ctx, k, 0, managedWriter)(); !errors.Is(err, errWrongRows) {
				t.Errorf("got %v, want %v", err, errWrongRows)
			}
		})
	}
}
