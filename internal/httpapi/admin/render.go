package admin

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/kindsync/kindsync/internal/httpapi/web"
)

//go:embed templates assets
var files embed.FS

// templates are parsed on first use, since most instances only ever work on tasks.
var templates = sync.OnceValue(func() map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "templates/layout.html", "templates/parts.html"))
	all := map[string]*template.Template{}
	for _, name := range []string{"overview", "sync", "runs", "run", "table", "retired", "dataset", "compare", "erase", "kv", "sql", "error"} {
		all[name] = template.Must(template.Must(shared.Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return all
})

// How often a live page fetches itself.
const (
	refreshSoon = time.Second
	refreshBusy = 3 * time.Second
	refreshIdle = 30 * time.Second
)

// A frame is what every page has. Each page's data embeds one.
type frame struct {
	Title   string
	Notice  string
	Problem *web.Refusal  // why the request was refused; it gives the page its status
	Refresh time.Duration // zero for a page that is not live
	Posted  bool          // it answers a POST, so its form holds what was typed

	Page, Project, Version string
	Sandbox                bool
}

func (f *frame) framed() *frame { return f }

func newFrame(r *http.Request, title string, refusal error) frame {
	return frame{Title: title, Notice: noticeOf(r), Posted: r.Method == http.MethodPost, Problem: explain(r, refusal)}
}

// render fills a buffer first, so that a failure can still become an error page.
func (p *pages) render(w http.ResponseWriter, name string, page interface{ framed() *frame }) error {
	f := page.framed()
	f.Page, f.Project, f.Version, f.Sandbox = name, p.Config.Project, p.Version, p.SQL != nil
	var body bytes.Buffer
	if err := templates()[name].Execute(&body, page); err != nil {
		return fmt.Errorf("render the %s page: %w", name, err)
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if f.Problem != nil {
		w.WriteHeader(cmp.Or(f.Problem.Status, http.StatusConflict))
	}
	_, _ = body.WriteTo(w) // a failed write means that the visitor has gone
	return nil
}

func serveAsset(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("name")
	content, err := fs.ReadFile(files, "assets/"+name)
	if err != nil {
		return notFound(w, r)
	}
	w.Header().Set("Cache-Control", "private, no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum224(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
