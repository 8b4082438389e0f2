package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/live"
	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	synced "github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/sandbox"
	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
)

const (
	changesPerSecond = 200
	streamTime       = 10 * time.Second
	// Every probeEvery-th change is to one entity, which a reader watches.
	probeEvery  = 20
	viewLatency = 30 * time.Millisecond
	viewLag     = "2s"
	// The costs on paper are for a table of this size, in which one row in a hundred changes each day.
	paperBytes = 100 << 30
)

// A stream holds the figures from one period of steady changes to a table.
type stream struct {
	delay95      float64 // seconds from a commit until a query shows it
	billed, jobs float64 // while the changes came
	appended     float64 // bytes for each change
}

func medianStream(streams []stream) stream {
	of := func(figure func(stream) float64) float64 { return medianOf(streams, figure) }
	return stream{
		delay95: of(func(s stream) float64 { return s.delay95 }), billed: of(func(s stream) float64 { return s.billed }),
		jobs: of(func(s stream) float64 { return s.jobs }), appended: of(func(s stream) float64 { return s.appended }),
	}
}

// liveView compares a view with lag=2s with a table with freshness=2s, which has a MERGE for each flush.
func liveView(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("%d flat entities change each second for %v, with %v added to every backend call. A reader polls one of them. "+
		"Bytes billed leave out the reader's queries.", changesPerSecond, streamTime, viewLatency), "Figure", "Live view", "Beside", "Target")
	for _, size := range []int{r.scaled(10_000), r.scaled(1_000_000)} {
		ids := scatteredIDs(size + 1)
		k, err := r.load(ctx, workload.Flat, ids)
		if err != nil {
			return nil, err
		}
		s := &streamer{rig: r, kind: k, probe: ids[0], others: ids[1:]}
		merged, err := s.measure(ctx, "merged", "", "&freshness="+viewLag)
		if err != nil {
			return nil, err
		}
		viewed, err := s.measure(ctx, "viewed", "_live", "&freshness=7d&lag="+viewLag)
		if err != nil {
			return nil, err
		}
		rows := count(size) + " rows: "
		t.add(rows+"95% of changes visible within", fmt.Sprintf("%.2f s", viewed.delay95), fmt.Sprintf("%.2f s with a MERGE for each flush", merged.delay95),
			target("5 s", viewed.delay95 <= 5))
		t.add(rows+"query bytes billed for a flush", mebibytes(viewed.billed), mebibytes(merged.billed/max(1, merged.jobs))+" for a MERGE and its key list",
			target("at most 20 MiB", viewed.billed <= 20<<20))
		if size == r.scaled(1_000_000) {
			if err := s.addCosts(ctx, t, viewed); err != nil {
				return nil, err
			}
		}
	}
	return t, nil
}

// A streamer changes one kind, differently each time.
type streamer struct {
	*rig
	kind     *kind
	probe    int64
	others   []int64
	revision int
	next     int
}

func (s *streamer) tableName(label string) string { return s.kind.name + "_" + label }

// measure syncs a table of its own, and streams changes to it. suffix makes the name that readers query.
func (s *streamer) measure(ctx context.Context, label, suffix, settings string) (result stream, err error) {
	name, distant := s.tableName(label), s.backends.Tasks.Pending() // the flushes of earlier views
	_, err = s.withService(ctx, label, func(p *process) (sample, error) {
		if _, err := p.run(ctx, syncPath(s.kind, name)+settings); err != nil {
			return sample{}, err
		}
		streams := make([]stream, s.runs)
		for i := range streams {
			_, err := s.withLatency(viewLatency, func() (_ sample, err error) { streams[i], err = s.stream(ctx, p, name+suffix); return sample{}, err })
			if err != nil {
				return sample{}, err
			}
		}
		if result = medianStream(streams); suffix != "" {
			return sample{}, s.check(ctx, s.kind, name+suffix)
		}
		if err := errors.Join(s.awaitPending(ctx, distant), s.check(ctx, s.kind, name)); err != nil {
			return sample{}, err
		}
		_, err := p.call(ctx, http.MethodPost, fmt.Sprintf("/bq/table/forget?table=%s:%s.%s", sandbox.Project, dataset, name), "")
		return sample{}, err
	})
	return result, err
}

func (s *streamer) stream(ctx context.Context, p *process, queried string) (stream, error) {
	// Cloud Run would add instances for the requests that one has no room for.
	trigger := eventarc.Start(s.backends.Datastore, p.url+"/events/datastore", eventarc.Options{Kind: s.kind.name, Concurrency: mostSenders})
	defer trigger.Close()
	changes := int(changesPerSecond * streamTime.Seconds())
	commits, before := make(chan time.Time, changes/probeEvery), s.backends.BigQuery.Stats()
	var delays []float64
	err := parallel.Do(
		func() error { defer close(commits); return s.change(ctx, changes, commits) },
		func() (err error) { delays, err = s.watch(ctx, queried, commits); return err },
	)
	if err := cmp.Or(err, trigger.WaitIdle(ctx)); err != nil {
		return stream{}, err
	}
	after := s.backends.BigQuery.Stats()
	slices.Sort(delays)
	result := stream{delay95: delays[len(delays)*95/100], appended: float64(after.BytesAppended-before.BytesAppended) / float64(changes)}
	for _, job := range after.Jobs[len(before.Jobs):] {
		if strings.HasPrefix(job.ID, "kindsync_") {
			result.billed += float64(job.BytesBilled)
		}
		if job.Type == "MERGE" && job.Done {
			result.jobs++
		}
	}
	return result, nil
}

// change writes at a steady pace, and passes on a time from just before each commit of the probe.
func (s *streamer) change(ctx context.Context, changes int, commits chan<- time.Time) error {
	started := time.Now()
	for i := range changes {
		time.Sleep(time.Until(started.Add(time.Duration(i) * time.Second / changesPerSecond)))
		id, at := s.others[s.next%len(s.others)], time.Now().Truncate(time.Microsecond)
		s.next, s.revision = s.next+1, s.revision+1
		if i%probeEvery == probeEvery-1 {
			id = s.probe
		}
		if err := s.write(ctx, s.kind, []int64{id}, s.revision); err != nil {
			return err
		}
		if id == s.probe {
			commits <- at
		}
	}
	return nil
}

// watch returns how long each commit took to show, or to be overtaken by a later one that did.
func (s *streamer) watch(ctx context.Context, queried string, commits <-chan time.Time) (delays []float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, streamTime+flushTimeout)
	defer cancel()
	var shown, seen time.Time
	for committed := range commits {
		for shown.Before(committed) {
			var row struct{ Updated time.Time }
			rows, err := s.bigQuery.Query(fmt.Sprintf("SELECT __updated__ AS updated FROM `%s.%s` WHERE __id__ = %d", dataset, queried, s.probe)).Read(ctx)
			if err == nil {
				err = rows.Next(&row)
			}
			if err != nil {
				return nil, err
			}
			shown, seen = row.Updated, time.Now()
		}
		delays = append(delays, seen.Sub(committed).Seconds())
	}
	return delays, nil
}

// addCosts adds what a query of the view reads, and a day's bill on paper. That takes a flush of all that has been streamed.
func (s *streamer) addCosts(ctx context.Context, t *table, viewed stream) error {
	name := s.tableName("viewed")
	read := func(sql string) float64 {
		return s.bytesRead(ctx, fmt.Sprintf(sql, "`"+dataset+"."+name+"`", "`"+dataset+"."+name+"_live`"))
	}
	const query = "SELECT country, SUM(price) FROM %[1]s GROUP BY 1"
	onTable, onView := read(query), read(strings.Replace(query, "[1]", "[2]", 1))
	keys := read("SELECT MAX(__namespace__), MAX(__key__), MAX(__timestamp__) FROM %[1]s")
	// A log that has every entity once and has never been trimmed is the least that a view over a whole log can read.
	overLog := read("SELECT country, SUM(price) FROM (SELECT * FROM %[1]s WHERE TRUE " +
		"QUALIFY ROW_NUMBER() OVER (PARTITION BY __namespace__, __key__ ORDER BY __timestamp__ DESC) = 1) GROUP BY 1")
	t.add("Bytes that a query of two columns reads", mebibytes(onView),
		fmt.Sprintf("%s on the table, whose key columns are %s; %s over a whole log, for each version that it has of every entity", mebibytes(onTable), mebibytes(keys), mebibytes(overLog)),
		target("at most 1.2 times the table, plus the key columns", onView <= 1.2*onTable+keys))

	var flush *bqsync.RunView
	_, err := s.withService(ctx, "flush", func(p *process) (_ sample, err error) {
		if flush, err = p.flush(ctx, name); err != nil {
			return sample{}, err
		}
		return sample{}, s.check(ctx, s.kind, name)
	})
	if err != nil {
		return err
	}
	metadata, err := s.bigQuery.Dataset(dataset).Table(name).Metadata(ctx)
	if err != nil {
		return err
	}
	scale := paperBytes / float64(metadata.NumBytes)
	flushes := 24 / live.Freshness(synced.Table{Published: synced.Published{Stored: synced.Stored{Bytes: paperBytes}}}).Hours()
	changes := scale * float64(metadata.NumRows) / 100
	day := price.Usage{StagedBytes: int64(2 * changes * viewed.appended), BigQueryBytes: int64(flushes * scale * float64(flush.BigQueryBytes))}.Dollars()
	t.add("100 GiB with 1% changing, a day in BigQuery", fmt.Sprintf("$%.2f", day),
		fmt.Sprintf("$%.0f for a MERGE each minute", price.Usage{BigQueryBytes: 24 * 60 * paperBytes}.Dollars()), target("under $2", day < 2))
	return nil
}

// flush delivers a table's flush ahead of its time, and waits for the run.
func (p *process) flush(ctx context.Context, table string) (*bqsync.RunView, error) {
	ref := fmt.Sprintf("%s:%s.%s", sandbox.Project, dataset, table)
	if _, err := p.call(ctx, http.MethodPost, queue.Path, fmt.Sprintf(`{"version":%d,"flush":%q}`, queue.FormatVersion, ref)); err != nil {
		return nil, err
	}
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		var list struct{ Runs [1]*bqsync.RunView }
		body, err := p.call(ctx, http.MethodGet, "/runs?limit=1&table="+ref, "")
		if err == nil {
			err = json.Unmarshal(body, &list)
		}
		switch run := list.Runs[0]; {
		case err != nil || run.State == runstate.Done:
			return run, err
		case run.State.Ended():
			return nil, fmt.Errorf("the flush is not done: %s", body)
		}
	}
	return nil, ctx.Err()
}
