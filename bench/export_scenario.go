package main

import (
	"context"
	"fmt"

	"github.com/kindsync/kindsync/bench/workload"
)

// exportViews measures what an export view and a comparison cost, beside the same work without them.
func exportViews(ctx context.Context, r *rig) (*table, error) {
	t := newTable("Flat entities. The loaded table is a copy of the view, so the comparison finds nothing.", "Work", "With the export's shape", "Beside")
	if err := r.bigQuery.Dataset("loaded").Create(ctx, nil); err != nil {
		return nil, err
	}
	for _, size := range []int{r.scaled(1_000), r.scaled(100_000)} {
		k, err := r.load(ctx, workload.Flat, scatteredIDs(size))
		if err != nil {
			return nil, err
		}
		if err := r.onService(ctx, "export", func(p *process) error { return r.addExportFigures(ctx, p, k, t) }); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (r *rig) addExportFigures(ctx context.Context, p *process, k *kind, t *table) error {
	viewed, plain := k.name+"_viewed", k.name+"_plain"
	run := func(path string) trial {
		return func() (sample, error) { return r.timeRun(ctx, p, path) }
	}
	query := func(sql string) trial { return r.statement(ctx, sql) }
	syncs := []trial{run(syncPath(k, viewed) + "&exportViews=views"), run(syncPath(k, plain))}
	if err := once(syncs[0], syncs[1], query(fmt.Sprintf("CREATE TABLE loaded.%s AS SELECT * FROM views.%[1]s", viewed))); err != nil {
		return err
	}
	compare := "/bq/compare" + syncQuery(k, viewed) + "&with=loaded." + viewed
	compared, err := p.run(ctx, compare)
	if err != nil {
		return err
	}
	if differing := compared.Missing + compared.Extra + compared.Stale; differing > 0 {
		return fmt.Errorf("the comparison found %d rows that differ", differing)
	}
	const sql = "SELECT country, SUM(price), MAX(%s) FROM %s.%s GROUP BY 1"
	onView, onLoaded := fmt.Sprintf(sql, "__key__.id", "views", viewed), fmt.Sprintf(sql, "__key__.id", "loaded", viewed)
	s, err := r.interleave(syncs[0], syncs[1], query(onView), query(onLoaded), run(compare), run("/bq/verify"+syncQuery(k, viewed)+"&deep=true"))
	if err != nil {
		return err
	}
	rows := count(k.rows()) + " rows: "
	t.add(rows+"a later full sync", s[0].wall(), s[1].wall()+" without a view")
	t.add(rows+"a query of the key's ID and two columns", s[2].wall()+", "+mebibytes(r.bytesRead(ctx, onView)), s[3].wall()+", "+mebibytes(r.bytesRead(ctx, onLoaded))+" on the loaded table")
	t.add(rows+"a comparison", fmt.Sprintf("%s, %s billed reads", s[4].wall(), count(int(compared.BilledReads))), s[5].wall()+" for a deep verify, which reads every entity")
	return nil
}
