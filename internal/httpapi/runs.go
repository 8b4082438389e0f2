package httpapi

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/problem"
)

const defaultRunsPerPage, maxRunsPerPage = 50, 500

var runStates = []string{string(runstate.Queued), string(runstate.Running), string(runstate.Done), string(runstate.Failed), string(runstate.Cancelled)}

type runsPage struct {
	Runs []*bqsync.RunView `json:"runs"`
	Next string            `json:"next,omitempty"` // the value of after for the next page
}

func (s *Server) listRuns(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "table", "state", "limit", "after")
	limit := cmp.Or(int(p.Int("limit", 1, maxRunsPerPage)), defaultRunsPerPage)
	filter := runstate.Filter{Table: tableParam(p), State: runstate.State(p.OneOf("state", runStates...)), After: p.String("after"), Limit: limit + 1}
	if filter.After != "" && !runstate.IsRunID(filter.After) {
		p.Fail(problem.BadParameter("after", "it is not a run's ID", "Pass the value of next from the previous page."))
	}
	if err := p.Err(); err != nil {
		return err
	}
	runs, err := s.Sync.Runs(r.Context(), filter)
	if err != nil {
		return err
	}
	for _, run := range runs {
		run.Ranges = nil // only /runs/ID gives the ranges
	}
	page := runsPage{Runs: runs}
	if len(runs) > limit {
		page = runsPage{Runs: runs[:limit], Next: runs[limit-1].ID}
	}
	return web.WriteJSON(w, http.StatusOK, page)
}

func tableParam(p *web.Params) bqname.Ref {
	id := p.String("table")
	ref, ok := bqname.Parse(id)
	if id != "" && !ok {
		p.Fail(problem.BadParameter("table", fmt.Sprintf("%.100q is not a table's full ID", id), "Write project:dataset.table."))
	}
	return ref
}

func (s *Server) getRun(w http.ResponseWriter, r *http.Request) error {
	if err := web.Query(r).Err(); err != nil {
		return err
	}
	run, err := s.Sync.Run(r.Context(), chi.URLParam(r, "id"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, run)
}

func (s *Server) cancelRun(w http.ResponseWriter, r *http.Request) error {
	if err := web.Form(w, r).Err(); err != nil {
		return err
	}
	run, err := s.Sync.Cancel(r.Context(), chi.URLParam(r, "id"))
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, bqsync.ViewOf(run))
}
