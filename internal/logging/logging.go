// Package logging writes slog records as the JSON lines that Cloud Logging
// reads. A record logged with a context carries that context's trace and run.
package logging

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"regexp"
)

const (
	// RunField is the field that holds a run's ID: filter on jsonPayload.runId.
	RunField   = "runId"
	traceField = "logging.googleapis.com/trace"
)

type (
	traceKey struct{}
	runKey   struct{}
)

// New returns a logger for the service running in project.
func New(w io.Writer, project string) *slog.Logger {
	return slog.New(handler{
		root:    slog.NewJSONHandler(w, &slog.HandlerOptions{ReplaceAttr: cloudAttr}),
		project: project,
		derive:  func(h slog.Handler) slog.Handler { return h },
	})
}

// WithRun returns a context whose log records name the run.
func WithRun(ctx context.Context, runID string) context.Context {
	return context.WithValue(ctx, runKey{}, runID)
}

// A caller can put anything in these headers, so only a well-formed ID is taken from them.
var (
	cloudTrace  = regexp.MustCompile(`^([0-9a-fA-F]{32})(?:[/;]|$)`)
	traceparent = regexp.MustCompile(`^[0-9a-f]{2}-([0-9a-f]{32})-`)
)

// Middleware puts the request's trace in its context, so that Cloud Logging
// shows what the handler logs under the request's own entry.
func Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id := cmp.Or(traceID(cloudTrace, r.Header.Get("X-Cloud-Trace-Context")), traceID(traceparent, r.Header.Get("Traceparent")))
		if id != "" {
			r = r.WithContext(context.WithValue(r.Context(), traceKey{}, id))
		}
		next.ServeHTTP(w, r)
	})
}

func traceID(format *regexp.Regexp, header string) string {
	if m := format.FindStringSubmatch(header); m != nil {
		return m[1]
	}
	return ""
}

// A handler adds the context's fields before the logger's own attributes and
// groups, since Cloud Logging looks for the trace only at the top level.
type handler struct {
	root    slog.Handler
	project string
	derive  func(slog.Handler) slog.Handler
}

func (h handler) Enabled(ctx context.Context, level slog.Level) bool {
	return h.root.Enabled(ctx, level)
}

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	var attrs []slog.Attr
	if id, ok := ctx.Value(traceKey{}).(string); ok {
		attrs = append(attrs, slog.String(traceField, "projects/"+h.project+"/traces/"+id))
	}
	if id, ok := ctx.Value(runKey{}).(string); ok {
		attrs = append(attrs, slog.String(RunField, id))
	}
	return h.derive(h.root.WithAttrs(attrs)).Handle(ctx, record)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.root, h.project, func(root slog.Handler) slog.Handler { return h.derive(root).WithAttrs(attrs) }}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.root, h.project, func(root slog.Handler) slog.Handler { return h.derive(root).WithGroup(name) }}
}

// cloudAttr gives slog's built-in attributes the names that Cloud Logging knows.
func cloudAttr(groups []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindDuration {
		return slog.String(a.Key, a.Value.Duration().String())
	}
	if len(groups) > 0 {
		return a
	}
	if level, ok := a.Value.Any().(slog.Level); ok && a.Key == slog.LevelKey {
		return slog.String("severity", severity(level))
	}
	if a.Key == slog.MessageKey {
		a.Key = "message"
	}
	return a
}

func severity(level slog.Level) string {
	switch {
	case level >= slog.LevelError:
		return "ERROR"
	case level >= slog.LevelWarn:
		return "WARNING"
	}
	return "INFO"
}
