package admin

import (
	"net/http"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
)

// A retiredPage shows a table that was forgotten, or that is no longer in its dataset's settings file.
type retiredPage struct {
	frame
	Table         table.Table
	Filed         bool
	Edit, Console string
}

func isRetired(stored runstate.Records) bool { return stored.Dataset.HasLeft(stored.Table) }

func (p *pages) renderRetired(w http.ResponseWriter, r *http.Request, stored runstate.Records, refusal error) error {
	t := stored.Table
	return p.render(w, "retired", &retiredPage{
		frame: newFrame(r, t.Ref.Table, refusal), Table: t, Filed: stored.Dataset.File != nil,
		Edit: "/admin/sync?" + syncparams.Query(paramsOf(t)), Console: bigQueryLink(t.Ref),
	})
}
