package httpapi

import (
	"net/http"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/bqsync/configure"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

func (s *Server) putConfig(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "dryRun", "force")
	options := configure.Options{DryRun: p.Bool("dryRun"), Force: p.Bool("force")}
	if err := p.Err(); err != nil {
		return err
	}
	body, err := web.ReadBody(w, r, configfile.MaxBytes)
	if err != nil {
		return err
	}
	doc, err := configfile.Parse(body)
	if err != nil {
		return err
	}
	report, err := s.Sync.Files.Put(r.Context(), doc, options)
	if err != nil {
		return err
	}
	if report.Error != nil {
		return web.WriteJSON(w, http.StatusConflict, report)
	}
	return web.WriteJSON(w, http.StatusOK, report)
}

func datasetParams(p *web.Params) bqname.Ref {
	return bqname.Ref{Project: p.Required("project"), Dataset: p.Required("dataset")}
}

func (s *Server) getConfig(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "project", "dataset", "format")
	ref, format := datasetParams(p), p.OneOf("format", "yaml", "json")
	if err := p.Err(); err != nil {
		return err
	}
	doc, drifts, err := s.Sync.Files.Get(r.Context(), ref)
	if err != nil {
		return err
	}
	if format == "json" || format == "" && strings.HasPrefix(r.Header.Get("Accept"), "application/json") {
		body, err := doc.JSON()
		if err != nil {
			return err
		}
		return web.WriteJSON(w, http.StatusOK, body)
	}
	body, err := doc.YAML(drifts)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/yaml")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(body) // a failed write means that the caller has gone
	return nil
}

func (s *Server) deleteConfig(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "project", "dataset")
	ref := datasetParams(p)
	if err := p.Err(); err != nil {
		return err
	}
	if err := s.Sync.Files.Release(r.Context(), ref); err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, map[string]string{"dataset": ref.Project + ":" + ref.Dataset})
}

func configSchema(w http.ResponseWriter, r *http.Request) error {
	if err := web.Query(r).Err(); err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, configfile.JSONSchema())
}
