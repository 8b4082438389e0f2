package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// A view is a BigQuery view that a table's settings ask for.
type view struct {
	ID, Title, About string
	Ref              bqname.Ref
	SQL              string // "" until a run has made the view
}

func viewsOf(t table.Table, settings table.Values, now time.Time) (views []view) {
	add := func(v view, made bool, rest string) {
		if made {
			v.SQL = "SELECT * FROM " + sqltext.Table(v.Ref) + rest + "\nLIMIT 100"
		}
		views = append(views, v)
	}
	suffixed := func(suffix string) bqname.Ref {
		return bqname.Ref{Project: t.Ref.Project, Dataset: t.Ref.Dataset, Table: t.Ref.Table + suffix}
	}
	if settings.Lag > 0 && !settings.IgnoresEvents() {
		add(view{ID: "live", Title: "Live view", Ref: suffixed(bqname.LiveSuffix),
			About: "The table with its latest changes, meant to be at most " + duration(settings.Lag) + " behind."}, len(t.OpenLogs(now)) > 0, "")
	}
	if settings.History > 0 {
		kept := "for " + settings.History.String()
		if settings.History == table.Forever {
			kept = "forever"
		}
		moment := "TIMESTAMP '" + now.UTC().Truncate(time.Minute).Add(time.Minute).Format(time.DateTime) + "+00'"
		add(view{ID: "history", Title: "History view", Ref: suffixed(bqname.HistorySuffix),
			About: "Each version that was published. Past ones are kept " + kept + ". Change both times to see the rows as they were at another moment."},
			t.Published.History > 0, fmt.Sprintf("\nWHERE __valid_from__ <= %s\n  AND IFNULL(__valid_to__ > %[1]s, TRUE)", moment))
	}
	if ref := settings.ExportView(t.Ref); ref != (bqname.Ref{}) {
		add(view{ID: "export", Title: "Export view", Ref: ref, About: "The table in the shape that bq load gives an export."}, t.Export.View == ref, "")
	}
	return views
}

func overflowQuery(ref bqname.Ref) string {
	return fmt.Sprintf("SELECT %s, %s FROM %s\nWHERE %[2]s IS NOT NULL\nLIMIT 100", schema.ColKey, schema.ColOverflow, sqltext.Table(ref))
}

// A lag is how far a live view is behind now.
type lag struct {
	bqsync.Backlog
	Problem *web.Refusal
}

func (l lag) Behind() time.Duration { return time.Since(l.Since) }

// lagOf returns nil for a table without a live view.
func (p *pages) lagOf(r *http.Request, t table.Table) *lag {
	if len(t.OpenLogs(time.Now())) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	backlog, err := p.Sync.Backlog(ctx, t)
	return &lag{backlog, explain(r, err)}
}
