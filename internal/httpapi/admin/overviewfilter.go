package admin

import (
	"net/url"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
)

// An overviewFilter is the overview's query.
type overviewFilter struct {
	Name, State, MaxAge, Database, All string
}

// inTrouble is the filter for every state except ok and running.
const inTrouble = "trouble"

func isTrouble(state table.State) bool { return state != table.OK && state != tableRunning }

func filterOf(query url.Values) overviewFilter {
	return overviewFilter{Name: query.Get("name"), State: query.Get("state"), MaxAge: query.Get("maxAge"), Database: query.Get("database"), All: query.Get("all")}
}

// Without returns the filter's parameters that have a value, less the named ones.
func (f overviewFilter) Without(names ...string) url.Values {
	query := filledIn(url.Values{"name": {f.Name}, "state": {f.State}, "maxAge": {f.MaxAge}, "database": {f.Database}, "all": {f.All}})
	for _, name := range names {
		query.Del(name)
	}
	return query
}

// At returns a path with the filter as its query.
func (f overviewFilter) At(path string) string {
	return strings.TrimSuffix(path+"?"+syncparams.Query(f.Without()), "?")
}

// Link returns the overview with one of the filter's parameters changed.
func (f overviewFilter) Link(name, value string) string {
	query := f.Without()
	query.Set(name, value)
	return filterOf(query).At("/admin")
}

func (f overviewFilter) shows(row tableRow) bool {
	state := row.Status.State
	return (f.State == "" || f.State == string(state) || f.State == inTrouble && isTrouble(state)) && f.names(row)
}

func (f overviewFilter) names(row tableRow) bool {
	return f.matches(row.Status.Table) || f.matches(row.Source.Kind)
}

func (f overviewFilter) matches(name string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(strings.TrimSpace(f.Name)))
}

// shorten returns what the filter shows of a list, and how many more there are.
func shorten[T any](f overviewFilter, list []T) (shown []T, more int) {
	if f.All != "" || len(list) <= listed {
		return list, 0
	}
	return list[:listed], len(list) - listed
}
