package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

const (
	// longestWait is short enough to answer before Cloud Run ends the request.
	longestWait = config.RequestTimeout - 30*time.Second
	// clockSkew is how far Cloud Scheduler's clock may be ahead of ours.
	clockSkew = 2 * time.Second
)

// SyncKindHandler starts a run over a whole kind, or over every kind.
func (s *Server) SyncKindHandler(w http.ResponseWriter, r *http.Request) error {
	return s.startRun(w, r, syncparams.SyncKind)
}

// SyncEntityHandler starts a run over a range of keys, or one entity.
func (s *Server) SyncEntityHandler(w http.ResponseWriter, r *http.Request) error {
	return s.startRun(w, r, syncparams.SyncEntity)
}

// VerifyHandler starts a run that compares a table with its kind.
func (s *Server) VerifyHandler(w http.ResponseWriter, r *http.Request) error {
	return s.startRun(w, r, syncparams.Verify)
}

func (s *Server) compare(w http.ResponseWriter, r *http.Request) error {
	return s.startRun(w, r, syncparams.Compare)
}

func paramsOf(w http.ResponseWriter, r *http.Request, route syncparams.Route) *web.Params {
	p := web.Form(w, r, route.Names...)
	p.RefuseBarePlus(syncparams.PatternNames...)
	return p
}

func (s *Server) startRun(w http.ResponseWriter, r *http.Request, route syncparams.Route) error {
	waitCtx, cancel := context.WithTimeout(r.Context(), longestWait)
	defer cancel()
	p := paramsOf(w, r, route)
	wait, dryRun := p.Bool("wait"), p.Bool("dryRun")
	request, err := route.Parse(p)
	if err != nil {
		return err
	}
	if dryRun {
		estimate, err := s.Sync.Estimate(r.Context(), request)
		if err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, estimate)
	}
	return s.submit(waitCtx, w, r, request, wait)
}

// submit starts a run and answers with it. With wait, it answers when the run or waitCtx has ended.
func (s *Server) submit(waitCtx context.Context, w http.ResponseWriter, r *http.Request, request plan.Request, wait bool) error {
	run, err := s.Sync.Submit(r.Context(), request, awaitIdempotencyKey(r))
	if err != nil {
		return err
	}
	status := http.StatusAccepted
	if wait {
		switch run = s.Sync.Wait(waitCtx, run); {
		case run.State == runstate.Done:
			status = http.StatusOK
		case run.State.Ended():
			status = http.StatusConflict
		}
	}
	w.Header().Set("Location", "/runs/"+run.ID)
	return web.WriteJSON(w, status, bqsync.ViewOf(run))
}

// awaitIdempotencyKey returns the request's idempotency key. For Cloud Scheduler, that is the job's name and the
// scheduled time, which are the same in every retry of one firing.
//
// A job that is run by hand carries the time of its next firing. It gets no key, or that firing would count as a repeat.
// A request that is early by less than clockSkew could be either, so it waits until it is due.
func awaitIdempotencyKey(r *http.Request) string {
	firing := r.Header.Get("X-CloudScheduler-ScheduleTime")
	if firing == "" {
		return r.Header.Get("Idempotency-Key")
	}
	if due, err := time.Parse(time.RFC3339, firing); err == nil {
		early := time.Until(due)
		if early > clockSkew {
			return ""
		}
		time.Sleep(early)
	}
	return r.Header.Get("X-CloudScheduler-JobName") + " " + firing
}

// SchemaHandler answers with the columns that a first sync would create.
func (s *Server) SchemaHandler(w http.ResponseWriter, r *http.Request) error {
	request, err := syncparams.Schema.Parse(paramsOf(w, r, syncparams.Schema))
	if err != nil {
		return err
	}
	columns, err := s.Sync.Schema(r.Context(), request)
	if err != nil {
		return err
	}
	fields, err := columns.Table().ToJSONFields()
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, map[string]json.RawMessage{"fields": fields})
}

// CreateTableHandler creates an empty table for a kind, unless the table exists.
func (s *Server) CreateTableHandler(w http.ResponseWriter, r *http.Request) error {
	request, err := syncparams.CreateTable.Parse(paramsOf(w, r, syncparams.CreateTable))
	if err != nil {
		return err
	}
	ref, err := s.Sync.CreateTable(r.Context(), request)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, map[string]string{"tableId": ref.String()})
}

func (s *Server) forgetTable(w http.ResponseWriter, r *http.Request) error {
	p := web.Form(w, r, "table")
	p.Required("table")
	ref := tableParam(p)
	if err := p.Err(); err != nil {
		return err
	}
	if err := s.Sync.Forget(r.Context(), ref); err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, map[string]string{"tableId": ref.String()})
}
