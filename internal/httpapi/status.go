package httpapi

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/problem"
)

func health(w http.ResponseWriter, _ *http.Request) error {
	return web.WriteJSON(w, http.StatusOK, map[string]bool{"ok": true})
}

type statusReply struct {
	OK     bool           `json:"ok"`
	Tables []table.Status `json:"tables"` // every table if OK is true, and otherwise those that are not current
	Error  *problem.Error `json:"error,omitempty"`
}

func (s *Server) tablesAndMaxAge(r *http.Request) ([]bqsync.Followed, time.Duration, error) {
	p := web.Query(r, "maxAge", "project", "dataset")
	maxAge, in := p.Duration("maxAge", time.Nanosecond), bqname.Ref{Project: p.String("project"), Dataset: p.String("dataset")}
	if err := p.Err(); err != nil {
		return nil, 0, err
	}
	tables, err := s.Sync.Tables(r.Context(), in)
	if err == nil && len(tables) == 0 && in != (bqname.Ref{}) { // a misspelt name must not pass for good health
		err = problem.New(problem.NotFound, "no table is synced in that project and dataset", "Check their names. GET /tables without them lists every table.")
	}
	return tables, maxAge, err
}

func (s *Server) status(w http.ResponseWriter, r *http.Request) error {
	tables, maxAge, err := s.tablesAndMaxAge(r)
	if err != nil {
		return err
	}
	all := make([]table.Status, len(tables))
	for i, t := range tables {
		all[i] = t.Status(maxAge)
	}
	faulty := slices.DeleteFunc(slices.Clone(all), func(t table.Status) bool { return t.State == table.OK })
	if len(faulty) == 0 {
		return web.WriteJSON(w, http.StatusOK, statusReply{OK: true, Tables: all})
	}
	return web.WriteJSON(w, http.StatusServiceUnavailable, statusReply{Tables: faulty, Error: problem.New(problem.Unavailable,
		fmt.Sprintf("%d of %d tables are not current", len(faulty), len(all)),
		"Fix the cause that each table's error names and sync it again, or stop following it with POST /bq/table/forget.")})
}

type listedTable struct {
	table.Status
	Kind string `json:"kind"`
	// UpdatedField is the property that incremental runs compare. WhyFull says why an incremental table is synced in full instead.
	UpdatedField string         `json:"updatedField,omitempty"`
	WhyFull      string         `json:"whyFull,omitempty"`
	Settings     []table.Origin `json:"settings"`
	Overflow     []table.Tally  `json:"overflow,omitempty"`
	Withheld     []table.Tally  `json:"withheld,omitempty"`
	Month        table.Spending `json:"month,omitzero"`
}

func (s *Server) listTables(w http.ResponseWriter, r *http.Request) error {
	tables, maxAge, err := s.tablesAndMaxAge(r)
	if err != nil {
		return err
	}
	listed := make([]listedTable, len(tables))
	for i, t := range tables {
		listed[i] = listedTable{Status: t.Status(maxAge), Kind: t.Source.Kind, Settings: append([]table.Origin{}, table.Origins(t.Dataset, t.Table)...)}
		listed[i].Overflow, listed[i].Withheld, listed[i].Month = t.Contents.Overflow, t.Contents.Withheld, t.Spending.In(time.Now())
		listed[i].UpdatedField, listed[i].WhyFull = plan.StampOf(t.Dataset, t.Table)
	}
	return web.WriteJSON(w, http.StatusOK, map[string][]listedTable{"tables": listed})
}

type preflightReply struct {
	OK     bool              `json:"ok"`
	Checks []preflight.Check `json:"checks"`
}

func (s *Server) preflight(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "project", "dataset", "queue", "notify", "deep")
	target := preflight.Target{Project: p.String("project"), Dataset: p.String("dataset"), Queue: p.String("queue"), Notify: p.String("notify"), Deep: p.Bool("deep")}
	if target.Deep && target.Dataset == "" {
		p.Fail(problem.BadParameter("dataset", "deep=true needs it", "Name the dataset that your tables go to. It need not exist yet."))
	}
	if err := p.Err(); err != nil {
		return err
	}
	checks := s.Preflight(r.Context(), target)
	if slices.ContainsFunc(checks, func(c preflight.Check) bool { return !c.OK }) {
		return web.WriteJSON(w, http.StatusServiceUnavailable, preflightReply{Checks: checks})
	}
	return web.WriteJSON(w, http.StatusOK, preflightReply{OK: true, Checks: checks})
}
