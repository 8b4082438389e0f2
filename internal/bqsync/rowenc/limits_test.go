package rowenc_test

import (
	"bytes"
	"compress/zlib"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

func many(count int, nth func(n int) props) []*pb.Entity {
	all := make([]props, count)
	for n := range all {
		all[n] = nth(n)
	}
	return entities(all...)
}

func numbered(format string, from, count int) props {
	p := props{}
	for i := range count {
		p[fmt.Sprintf(format, from+i)] = i
	}
	return p
}

// scan encodes all without decoding the rows.
func scan(s *schema.Schema, all []*pb.Entity) *rowenc.Encoder {
	encoder := must(rowenc.Compile(s, nil, source)).NewEncoder(readTime)
	for _, e := range all {
		must(encoder.Append(nil, result(e)))
	}
	return encoder
}

func TestMapBecomesOneJSONColumn(t *testing.T) {
	t.Parallel()
	all := many(10_001, func(n int) props { return props{"votes": numbered("u%d", n, 1), fmt.Sprintf("seen.u%d", n): true} })
	for _, sampled := range []int{3, 100} {
		s := infer(nil, nil, all[:sampled])
		s = schema.Extend(s, scan(s, all).Profile(), nil)
		if got := columns(s.Fields); got != "seen JSON, votes JSON" {
			t.Fatalf("with a sample of %d, columns %.200s", sampled, got)
		}
		if got := show(encode(t, s, nil, source, all[10_000:]).rows[0]); got != `seen:{"u10000":true} votes:{"u10000":0}` {
			t.Errorf("the last row is %s", got)
		}
	}
}

func TestPublishedRecordStopsGrowingWhenUsedAsMap(t *testing.T) {
	all := many(100, func(n int) props { return props{"votes": numbered("u%d", n, 1)} })
	_, got := run(t, infer(nil, nil, all[:1]).Published(), nil, nil, all)
	got.mustHold(t, all)
	if columns(got.schema.Fields) != "votes {u0 INTEGER}" || got.report.Overflows[0].Count != 99 {
		t.Errorf("columns %.200s, report %v", columns(got.schema.Fields), got.report)
	}
}

func TestRareLastPropertyGetsItsColumn(t *testing.T) {
	t.Parallel()
	common, last := entities(props{"n": 1}), entities(props{"n": 1, "rare": "x"})
	s := infer(nil, nil, common)
	encoder, msg := scan(s, nil), result(common[0])
	var dst []byte
	for range 99_999 {
		dst = must(encoder.Append(dst[:0], msg))
	}
	must(encoder.Append(nil, result(last[0])))
	extended := schema.Extend(s, encoder.Profile(), nil)
	if got := show(encode(t, extended, nil, source, last).rows[0]); got != "n:1 rare:x" || encoder.Report().NeedNewColumns != 1 {
		t.Errorf("row %s, report %v", got, encoder.Report())
	}
	if !schema.Compare(s, extended).Convertible {
		t.Error("the other rows must be copied again")
	}
}

func TestTwentyLevelsDeep(t *testing.T) {
	var deep any = "leaf"
	for range 20 {
		deep = list{props{"a": deep}}
	}
	all := entities(props{"a": deep})
	_, got := run(t, nil, nil, nil, all)
	got.mustHold(t, all)
	want := strings.Repeat("a []{", 14) + "a JSON" + strings.Repeat("}", 14)
	if columns(got.schema.Fields) != want || len(got.report.Overflows) > 0 {
		t.Errorf("columns %s, report %v", columns(got.schema.Fields), got.report)
	}
}

func TestWideKinds(t *testing.T) {
	t.Parallel()
	records := props{}
	for i := range 12 {
		records[fmt.Sprint("r", i)] = numbered("f%d", 0, 900)
	}
	for _, tc := range []struct {
		name     string
		entity   props
		columns  int
		overflow bool
	}{
		{"2,000 properties keep columns", numbered("some_long_property_name_%d", 0, 2000), 2000, false},
		{"names past the limit overflow", numbered("p%05d", 0, 30_000), 550_000 / (8 * 12), true},
		{"records past the limit are JSON", records, 12 + 5*900, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			all := entities(tc.entity)
			s := schema.Extend(nil, scan(nil, all).Profile(), nil)
			got := encode(t, s, nil, source, all)
			got.mustHold(t, all)
			if n := countColumns(s.Fields); n != tc.columns || tc.overflow != (len(got.report.Overflows) > 0) {
				t.Errorf("%d columns and %d overflows, want %d columns", n, len(got.report.Overflows), tc.columns)
			}
			if size := len(must(json.Marshal(got.report))); size > 20_000 {
				t.Errorf("the report has %d bytes", size)
			}
		})
	}
}

func countColumns(columns []*schema.Column) int {
	n := len(columns)
	for _, c := range columns {
		n += countColumns(c.Fields)
	}
	return n
}

func TestLargeBlobIsWhole(t *testing.T) {
	all := entities(props{"b": bytes.Repeat([]byte{1, 2, 3}, 300_000)}, props{"b": []byte{1}})
	_, got := run(t, nil, nil, nil, all)
	got.mustHold(t, all)
	if len(got.report.Overflows) > 0 {
		t.Errorf("report %v", got.report)
	}
}

func TestZlibIsBounded(t *testing.T) {
	// Repeating one flushed block makes a gigabyte without compressing one.
	var stream bytes.Buffer
	w := zlib.NewWriter(&stream)
	must(w.Write(make([]byte, 1<<20)))
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	bomb := slices.Concat(stream.Bytes()[:2], bytes.Repeat(stream.Bytes()[2:], 1000))
	half, small := rowcheck.Deflate(make([]byte, content.MaxInflated/2+1)), rowcheck.Deflate([]byte("ok"))

	for name, tc := range map[string]struct {
		stored, other []byte
		reason        string
		otherStays    bool
	}{
		"too large alone":    {bomb, small, "past the limit", false},
		"too large together": {half, half, "past the limit", true},
		"cut short":          {small[:len(small)-1], small, "broken", false},
		"with more after it": {append(slices.Clone(small), 0), small, "broken", false},
	} {
		all := entities(props{"a": meaning(22, tc.stored), "b": meaning(22, tc.other)})
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := encode(t, infer(nil, nil, all), nil, source, all)
		runtime.ReadMemStats(&after)
		got.mustHold(t, all)
		r := got.rows[0]
		if !bytes.Equal(r["a"].([]byte), tc.stored) || bytes.Equal(r["b"].([]byte), tc.other) != tc.otherStays {
			t.Errorf("%s: the wrong values stayed as stored", name)
		}
		if o := got.report.Overflows[0]; o.Property != "a" || !strings.Contains(o.Reason, tc.reason) {
			t.Errorf("%s: report %v", name, got.report)
		}
		if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 100 {
			t.Errorf("%s: allocated %d MiB", name, mib)
		}
	}
}

// Each of these entities is under Datastore's 1 MiB, and over 10 MB as a plain row.
func TestEveryRowFitsInOneWrite(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	controls := make([]byte, 1_000_000)
	for i := range controls {
		controls[i] = byte(14 + random.IntN(18))
	}
	zeros := meaning(22, rowcheck.Deflate(make([]byte, content.MaxInflated)))
	rules := must(schema.Spec{Exclude: []string{"^secret$"}, JSON: []string{"^j$"}}.Compile())
	for name, tc := range map[string]struct {
		entity props
		reason string
	}{
		"escapes in a column and in overflow": {props{"j": props{"s": string(controls), "due": meaning(7, 1<<62)}}, "compressed"},
		"escapes beside an inflated value":    {props{"j.text": string(controls[:900_000]), "z": zeros}, "too large to write"},
		"an inflated value as base64":         {props{"j": props{"z": zeros, "s": string(controls[:400_000])}}, "too large to write"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tc.entity["small"] = 1
			want := entities(tc.entity)
			tc.entity["secret"] = 2
			all := entities(tc.entity)
			got := encode(t, infer(nil, rules, all), rules, source, all)
			got.mustHold(t, want)
			if size := len(got.raw[0]); size > 9_500_000 || got.rows[0]["small"] != int64(1) {
				t.Errorf("the row has %d bytes, and small is %v", size, got.rows[0]["small"])
			}
			if o := got.report.Overflows; len(o) != 1 || o[0].Count != 1 || !strings.Contains(o[0].Reason, tc.reason) {
				t.Errorf("overflows %v, want one that says %q", o, tc.reason)
			}
		})
	}
}
