package syncparams

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// Format is the inverse of Parse: it returns the route and the parameters that ask for r. It returns the zero Route for
// an erase, and for a flush of live events, which has no route.
func Format(r plan.Request) (Route, url.Values) {
	values := url.Values{}
	add := func(name string, given ...string) {
		for _, value := range given {
			if value != "" {
				values.Add(name, value)
			}
		}
	}
	when := func(condition bool, name, value string) {
		if condition {
			add(name, value)
		}
	}
	route := SyncKind
	switch {
	case r.Live, r.Erase != nil:
		return Route{}, values
	case r.Keys != nil:
		route = SyncEntity
		add("startKey", r.Keys.Start)
		add("endKey", r.Keys.End)
	case r.Compare != nil:
		route = Compare
		with := r.Compare.With
		add("with", strings.Trim(with.String(), ":."))
		when(!r.Compare.AsOf.IsZero(), "asOf", r.Compare.AsOf.Format(time.RFC3339Nano))
	case r.Verify:
		route = Verify
	}
	when(r.Keys == nil, "kind", r.Kind)
	add("project", r.Table.Project)
	add("dataset", r.Table.Dataset)
	when(r.Table.Table != bqname.EveryTable, "table", r.Table.Table)
	add("source", r.System)
	add("database", r.Database)
	for _, s := range table.Parameters {
		add(s.Name, s.Format(r.Settings)...)
	}
	// Keys are written as paths, which name no namespace.
	if r.Keys != nil && r.Keys.Namespace != "" {
		values.Set("namespace", r.Keys.Namespace)
	}
	when(r.ForceFull, "mode", "full")
	add("reset", strings.Join(r.Reset, ","))

	when(r.Rebuild, "rebuild", "true")
	when(r.Deep, "deep", "true")
	when(r.Repair, "repair", "true")
	when(r.Parallelism > 0, "parallelism", strconv.Itoa(r.Parallelism))
	for name, limit := range map[string]*int64{"maxReads": r.MaxReads, "maxDeletes": r.MaxDeletes, "discardKept": r.DiscardKept} {
		if limit != nil {
			add(name, strconv.FormatInt(*limit, 10))
		}
	}
	return route, values
}

// Query encodes values with %20 for a space, since the API refuses a bare + in a pattern.
func Query(values url.Values) string { return strings.ReplaceAll(values.Encode(), "+", "%20") }
