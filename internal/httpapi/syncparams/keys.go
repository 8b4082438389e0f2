package syncparams

import (
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/problem"
)

const keyForms = `Give a complete key: as Key.Encode or urlsafe() writes it, or as a path such as ["Customer",42,"Order","a-1"].`

// parseKeys sets the request's kind and range, and its namespace and database where the keys name them.
func parseKeys(p *web.Params, r *plan.Request) {
	start, carriesNamespace, err := keypath.Parse(p.Required("startKey"))
	if err != nil {
		p.Fail(problem.BadParameter("startKey", err.Error(), keyForms))
		return
	}
	r.Kind, r.Keys = keypath.Kind(start), &plan.KeyRange{Start: keypath.Text(start)}
	named := r.Settings.Namespaces
	switch {
	case named.All || len(named.Names) > 1:
		p.Fail(problem.BadParameter("namespace", "a range of keys lies in one namespace", "Name one namespace, or leave the parameter out to use the keys' own."))
	case slices.Contains(r.Reset, "namespace"):
		p.Fail(problem.BadParameter("reset", "a request for one entity or a range of keys cannot reset namespace", "Send reset=namespace to /bq/sync/kind."))
	case !named.IsEmpty():
		r.Keys.Namespace = named.Names[0]
	}
	if r.Kind == plan.AllKinds {
		p.Fail(problem.BadParameter("startKey", "a kind named * cannot be synced", "Check the key."))
	}
	known := !named.IsEmpty()
	adoptPartition(p, "startKey", start, &r.Keys.Namespace, &r.Database, carriesNamespace, known)
	known = known || carriesNamespace

	endText := strings.TrimSpace(p.String("endKey"))
	if endText == "" {
		return
	}
	end, carriesNamespace, err := keypath.Parse(endText)
	switch {
	case err != nil:
		// The API promises a warning here, and not a refusal. The longer range costs more reads, but every row in it is right.
		r.Warnings = []string{fmt.Sprintf("endKey could not be read (%v), so the range goes to the end of the kind.", err)}
	case keypath.Kind(end) != r.Kind:
		p.Fail(problem.BadParameter("endKey", fmt.Sprintf("it is of kind %.100q but startKey is of kind %.100q", keypath.Kind(end), r.Kind), "Give two keys of one kind."))
	case keypath.Compare(end, start) < 0:
		p.Fail(problem.BadParameter("endKey", "it comes before startKey", "Swap them. Keys sort by path, and numeric IDs before names."))
	default:
		r.Keys.End = keypath.Text(end)
		adoptPartition(p, "endKey", end, &r.Keys.Namespace, &r.Database, carriesNamespace, known)
	}
}

// adoptPartition sets the request's namespace and database to those that a key names, or fails if they conflict. known
// means that the request already has a namespace, which may be the default one.
func adoptPartition(p *web.Params, name string, key *datastorepb.Key, namespace, database *string, carriesNamespace, known bool) {
	conflict := func(what, ofKey, ofRequest string) {
		p.Fail(problem.BadParameter(name, fmt.Sprintf("it is in %s %.100q but the request is for %.100q", what, ofKey, ofRequest),
			"Give keys of one "+what+", and leave out the "+what+" parameter."))
	}
	if own := key.GetPartitionId().GetNamespaceId(); carriesNamespace {
		if known && own != *namespace {
			conflict("namespace", own, *namespace)
		}
		*namespace = own
	}
	if own := key.GetPartitionId().GetDatabaseId(); own != "" {
		if *database != "" && *database != own {
			conflict("database", own, *database)
		}
		*database = own
	}
}
