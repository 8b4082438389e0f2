package rowenc_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

func flat(n, width int) props {
	p := props{}
	for i := range width {
		p[fmt.Sprintf("property_%d", i)] = list{
			strings.Repeat("some text ", 4+i%5), n * 7919 * i, float64(n) / 3, strings.Repeat("word ", 10),
			updated.Add(time.Duration(n) * time.Second), n%2 == 0, fmt.Sprintf("user%d@example.com", n),
		}[i%7]
	}
	return p
}

// A shape makes the nth entity of a kind. The schema is inferred from the
// first alone, so later ones can overflow.
var shapes = []struct {
	name    string
	exclude []string
	make    func(n int) props
}{
	{name: "flat", make: func(n int) props { return flat(n, 20) }},
	{name: "flat with exclude", exclude: []string{"^a.*|^b.*|_7"}, make: func(n int) props { return flat(n, 20) }},
	{name: "300 columns", make: func(n int) props { return flat(n, 300) }},
	{name: "nested", make: func(n int) props {
		p := flat(n, 3)
		for range 8 {
			inner := p
			p = flat(n, 3)
			p["inner"] = inner
		}
		p["lines"] = list{flat(n, 3), flat(n+1, 3), flat(n+2, 3)}
		return p
	}},
	{name: "dotted", make: func(n int) props {
		p := flat(n, 4)
		for name, v := range flat(n, 5) {
			p["address."+name], p["owner.profile."+name], p["lines."+name] = v, v, list{v, v, v}
		}
		return p
	}},
	{name: "map", make: func(n int) props {
		votes := props{}
		for i := range map[bool]int{true: 1001, false: 40}[n == 0] {
			votes[fmt.Sprintf("user%d", n*40+i)] = i
		}
		return props{"votes": votes}
	}},
	{name: "100 KB blob", make: func(n int) props { return props{"n": n, "blob": make([]byte, 100<<10)} }},
	{name: "overflow", make: func(n int) props {
		p := flat(n, 20)
		for i := 0; i < 20 && n > 0; i += 2 {
			name := fmt.Sprintf("property_%d", i)
			p[name] = list{p[name], nil}
		}
		return p
	}},
}

func prepare(t tester, exclude []string, shape func(int) props, count int) (encodeAll func(), results [][]byte) {
	var all []props
	for n := range count + 1 {
		all = append(all, shape(n))
	}
	made := entities(all...)
	rules := must(schema.Spec{Exclude: exclude}.Compile())
	encoder := must(rowenc.Compile(infer(nil, rules, made[:1]).Published(), rules, source)).NewEncoder(readTime)
	for _, e := range made[1:] {
		results = append(results, result(e))
	}
	var dst []byte
	return func() {
		for _, r := range results {
			dst = must(encoder.Append(dst[:0], r))
		}
		if encoder.Profile() != nil {
			t.Fatalf("an entity needed new columns")
		}
	}, results
}

func TestSteadyStateAllocatesNothing(t *testing.T) {
	for _, shape := range shapes {
		encodeAll, _ := prepare(t, shape.exclude, shape.make, 5)
		encodeAll()
		if got := testing.AllocsPerRun(2, encodeAll); got != 0 {
			t.Errorf("%s: %v allocations", shape.name, got)
		}
	}
}

// BenchmarkAppend reports each shape beside proto.Unmarshal of the same bytes,
// which is the least that any transcoder built on messages would spend.
func BenchmarkAppend(b *testing.B) {
	const rows = 500
	for _, shape := range shapes {
		encodeAll, results := prepare(b, shape.exclude, shape.make, rows)
		measure := func(pass func()) func(*testing.B) {
			return func(b *testing.B) {
				b.SetBytes(int64(rows * len(results[0])))
				for b.Loop() {
					pass()
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
				b.ReportMetric(float64(len(results[0])), "B/entity")
			}
		}
		b.Run(shape.name+"/transcode", measure(encodeAll))
		b.Run(shape.name+"/unmarshal", measure(func() {
			for _, r := range results {
				if err := proto.Unmarshal(r, new(pb.EntityResult)); err != nil {
					b.Fatal(err)
				}
			}
		}))
	}
}
