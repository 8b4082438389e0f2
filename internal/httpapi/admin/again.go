package admin

import (
	"net/http"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// runAgain repeats a run, and returns the page to go to. With repair, it repeats a verification as a repair of the same
// namespaces, at the same depth.
//
// A run that succeeded has stored its settings, and they may have changed since, so it is repeated without them. A run
// that did not succeed is repeated with its settings. The visitor is sent to the form instead if that run reset a
// setting, if another request has changed the settings since, or if the table has been forgotten.
func (p *pages) runAgain(r *http.Request, repair bool) (string, error) {
	run, err := p.run(r)
	if err != nil {
		return "", err
	}
	if run.Erasure != nil {
		return "", web.Refuse(http.StatusConflict, "an erase cannot be repeated from here", "Open Erase, and give its keys again.")
	}
	if !run.Request.IsRepeatable() {
		return "", web.Refuse(http.StatusConflict, "this run cannot be repeated from here", "Use the table's page.")
	}
	request := run.Request.Again()
	stored, err := p.stored(r.Context(), request.Table)
	if err != nil {
		return "", err
	}
	settings := stored.Table.Settings
	if request.ForEveryKind() {
		settings = stored.Dataset.Settings
	}
	follows := settings.Namespaces
	if stored.Dataset.File != nil {
		follows = follows.With(stored.Dataset.FiledNamespaces(stored.Table).OrDefault())
	}
	if repair {
		if !isRepairable(run) || !follows.Covers(request.Settings.Namespaces) {
			return "", web.Refuse(http.StatusConflict, "this run is not a verification of namespaces that are followed", "Use the table's page, or the sync form to add a namespace.")
		}
		request = request.AsRepair()
	}
	if run.State == runstate.Done && request.Stores() || run.Request.Child {
		// Naming a namespace adds it, so only those that are still followed are named.
		request.Settings = table.Values{Namespaces: request.Settings.Namespaces.Within(follows)}
	} else if change := run.Request.StoredChange(); len(change.Reset) > 0 || !change.IsEmpty() && settings.Generation > change.Generation {
		return withNotice(formLink(run.Request), "review"), nil
	}
	if request.Stores() && stored.Table.Forgotten || request.Keys != nil && !follows.Has(request.Keys.Namespace) {
		return withNotice(formLink(request), "review"), nil
	}
	route, values := syncparams.Format(request)
	if request, err = route.Parse(web.NewParams(values, route.Names...)); err != nil {
		return "", err
	}
	return p.submit(r.Context(), request)
}

// isRepairable reports whether a run is a verification that found differences and did not repair them. A kind=* run is
// repaired from its children's pages, because it also counts kinds that nobody has chosen to publish.
func isRepairable(run *bqsync.RunView) bool {
	return run.State == runstate.Done && differs(run.Findings) && !run.Request.Stores() && run.Request.Compare == nil && !run.Request.ForEveryKind()
}
