package main

import (
	"context"
	"fmt"
	"time"

	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
)

// The alternative to history is a snapshot table: a copy of the synced table, to which statements after each sync add the new versions.
// These are its statements. The first argument is the snapshot table, and the second is the synced one.
const (
	createSnapshot = "CREATE TABLE %s AS SELECT *, __updated__ AS __valid_from__, CAST(NULL AS TIMESTAMP) AS __valid_to__ FROM %s"
	updateSnapshot = `MERGE %[1]s AS s USING (
  SELECT __key__ AS current_key, t.* FROM %[2]s AS t
  UNION ALL SELECT CAST(NULL AS STRING), t.* FROM %[2]s AS t JOIN %[1]s AS old
    ON old.__key__ = t.__key__ AND old.__valid_to__ IS NULL AND old.__updated__ != t.__updated__
) AS t ON s.__key__ = t.current_key AND s.__valid_to__ IS NULL
WHEN MATCHED AND s.__updated__ != t.__updated__ THEN UPDATE SET __valid_to__ = t.__updated__
WHEN NOT MATCHED THEN INSERT (%[3]s, __valid_from__) VALUES (%[3]s, __updated__)
WHEN NOT MATCHED BY SOURCE AND s.__valid_to__ IS NULL THEN UPDATE SET __valid_to__ = CURRENT_TIMESTAMP()`
)

// pastVersions compares the history view with a snapshot table.
func pastVersions(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("Incremental syncs of flat entities, of which one in a hundred has changed, with %v added to every backend call. "+
		"The queries follow those syncs, and have no latency added.", addedLatency), "Work", "With `history`", "With a snapshot table", "With neither")
	for _, size := range []int{r.scaled(2000), r.scaled(200_000)} {
		c, err := r.loadChurn(ctx, size)
		if err != nil {
			return nil, err
		}
		if err := r.onService(ctx, "history", func(p *process) error { return r.addHistoryFigures(ctx, p, c, t) }); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (r *rig) addHistoryFigures(ctx context.Context, p *process, c *churn, t *table) error {
	k := c.kind
	kept, plain := k.name+"_kept", k.name+"_plain"
	view, snapshot := dataset+"."+kept+"_history", dataset+"."+k.name+"_snapshot"
	sync := func(table, settings string) trial {
		return r.distantly(func() (sample, error) { return r.timeRun(ctx, p, syncPath(k, table)+incremental+settings) })
	}
	withHistory, without := sync(kept, "&history=forever"), sync(plain, "")
	if err := once(withHistory, without, r.statement(ctx, fmt.Sprintf(createSnapshot, snapshot, dataset+"."+plain))); err != nil {
		return err
	}
	columns, err := r.columnList(ctx, plain)
	if err != nil {
		return err
	}
	began, first, watched := time.Now(), k.clone(), c.present[c.inserts] // the first change updates it
	syncs, err := r.interleave(
		untimed(func() error { return r.change(ctx, c) }),
		withHistory, without, r.distantly(r.statement(ctx, fmt.Sprintf(updateSnapshot, snapshot, dataset+"."+plain, columns))))
	if err != nil {
		return err
	}
	rows := count(k.rows()) + " rows: "
	t.add(rows+"a sync", syncs[1].billed(), syncs[2].followedBy(syncs[3]).billed(), syncs[2].billed())

	asOf := func(at time.Time) string {
		return fmt.Sprintf("__valid_from__ <= TIMESTAMP_MICROS(%d) AND IFNULL(__valid_to__ > TIMESTAMP_MICROS(%[1]d), TRUE)", at.UnixMicro())
	}
	for _, versions := range []string{view, snapshot} {
		for at, want := range map[time.Time]*kind{began: first, time.Now(): k} {
			if err := r.checkQuery(ctx, want, fmt.Sprintf("SELECT * FROM %s WHERE %s", versions, asOf(at))); err != nil {
				return err
			}
		}
	}
	const ofEntity = "SELECT status, __valid_from__, __valid_to__ FROM %s WHERE "
	for _, q := range []struct{ name, sql string }{
		{"one entity's versions, by `__key__`", ofEntity + "__key__ = '" + keypath.Text(workload.Key(k.name, watched)) + "'"},
		{"the same by `__id__`", ofEntity + fmt.Sprint("__id__ = ", watched)},
		{"a sum over two columns at a past moment", "SELECT country, SUM(price) FROM %s WHERE " + asOf(began) + " GROUP BY 1"},
	} {
		onView, onSnapshot := fmt.Sprintf(q.sql, view), fmt.Sprintf(q.sql, snapshot)
		s, err := r.interleave(r.statement(ctx, onView), r.statement(ctx, onSnapshot))
		if err != nil {
			return err
		}
		t.add(rows+q.name, s[0].wall()+", reading "+mebibytes(r.bytesRead(ctx, onView)), s[1].wall()+", reading "+mebibytes(r.bytesRead(ctx, onSnapshot)), "")
	}

	_, archived, err := r.archivesOf(ctx, kept)
	if err != nil {
		return err
	}
	copied, err := r.bigQuery.Dataset(dataset).Table(k.name + "_snapshot").Metadata(ctx)
	if err != nil {
		return err
	}
	t.add(rows+"storage besides the table", mebibytes(archived), mebibytes(float64(copied.NumBytes)), "")
	return nil
}
