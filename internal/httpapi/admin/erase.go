package admin

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/erase"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// eraseWord is what the visitor types to confirm an erase, which has no single name to ask for.
const eraseWord = "erase"

type erasePage struct {
	frame
	Form    url.Values
	Preview *erase.Preview
	// Previewed is the ID of the request that Preview is for.
	Previewed string
}

// erasureOf reads the form, which has a key on each line.
func erasureOf(form url.Values) (plan.Request, error) {
	values := valuesFor(form, []string{"namespace", "database", "descendants"})
	for line := range strings.Lines(form.Get("keys")) {
		values.Add("key", strings.TrimSpace(line))
	}
	return syncparams.ParseErase(web.NewParams(values, syncparams.Erase.Names...))
}

// showErase takes no keys from its address, since that would put them in the request logs.
func (p *pages) showErase(w http.ResponseWriter, r *http.Request) error {
	return p.render(w, "erase", &erasePage{frame: newFrame(r, "Erase", nil), Form: valuesFor(r.Form, []string{"database"})})
}

func (p *pages) submitErase(w http.ResponseWriter, r *http.Request) error {
	page := &erasePage{Form: r.PostForm}
	request, err := erasureOf(r.PostForm)
	var refusal error
	if err == nil && r.PostForm.Get("action") != "preview" {
		var next string
		if next, refusal = p.startErase(r, request); refusal == nil {
			return seeOther(w, r, next)
		}
	}
	if err == nil {
		page.Previewed = request.ID()
		page.Preview, err = p.Sync.PreviewErase(r.Context(), request)
	}
	page.frame = newFrame(r, "Erase", cmp.Or(refusal, err))
	return p.render(w, "erase", page)
}

// startErase erases only what the page has shown.
func (p *pages) startErase(r *http.Request, request plan.Request) (string, error) {
	switch {
	case r.PostForm.Get("action") != "erase":
		return "", unknownAction(r)
	case r.PostForm.Get("previewed") != request.ID():
		return "", web.Refuse(http.StatusConflict, "the form has changed since the preview, so nothing was erased", "Check the new preview, and confirm again.")
	}
	if err := confirmed(r, eraseWord); err != nil {
		return "", err
	}
	return p.submit(r.Context(), request)
}
