package admit

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	maxDatasetBytes = 1024 - len(bqname.StagingSuffix)
	maxKindBytes    = 1500
)

var validDatabase = regexp.MustCompile(`^[A-Za-z0-9-]{4,63}$`)

func (g *Gate) checkDestination(ref bqname.Ref) error {
	switch {
	case !config.IsDestination(ref.Project, "any"):
		return problem.BadParameter("project", fmt.Sprintf("%.100q is not a project ID", ref.Project),
			"Give the project's ID, in lower case, not its name.")
	case !config.IsDestination(ref.Project, ref.Dataset) || len(ref.Dataset) > maxDatasetBytes:
		return problem.BadParameter("dataset", fmt.Sprintf("%.100q is not a dataset ID", ref.Dataset),
			"Use letters, digits and underscores, without the project.")
	case strings.HasSuffix(ref.Dataset, bqname.StagingSuffix):
		return problem.BadParameter("dataset", "names that end in "+bqname.StagingSuffix+" are reserved for staging datasets", "Choose another dataset.")
	case ref.Table != bqname.EveryTable && (ref.Table != bqname.OfKind(ref.Table) || !utf8.ValidString(ref.Table)):
		return problem.BadParameter("table", fmt.Sprintf("%.100q is not a table name", ref.Table),
			"Use up to 1,024 bytes of letters, digits, underscores, dashes and spaces, without the dataset.")
	case !g.Config.AllowsDestination(ref.Project, ref.Dataset):
		return problem.New(problem.Forbidden,
			fmt.Sprintf("parameters project and dataset: %s:%s is not an allowed destination", ref.Project, ref.Dataset),
			"Add it to the service's ALLOWED_DESTINATIONS.")
	}
	return nil
}

func checkSourceNames(request plan.Request) error {
	switch kind := request.Kind; {
	case kind == "" || len(kind) > maxKindBytes || !utf8.ValidString(kind):
		return problem.BadParameter("kind", fmt.Sprintf("%.100q is not a kind's name", kind), "Give 1 to 1,500 bytes of UTF-8.")
	case request.System == "" && (runstate.IsStateKind(kind) || keypath.IsSystemKind(kind)):
		return problem.BadParameter("kind", fmt.Sprintf("%q belongs to Datastore or to the service itself", kind), "Name one of your app's kinds.")
	}
	return checkDatabase(request.Database)
}

func checkDatabase(id string) error {
	if id != "" && id != table.DefaultName && !validDatabase.MatchString(id) {
		return problem.BadParameter("database", fmt.Sprintf("%.100q is not a database ID", id), "Give 4 to 63 letters, digits and hyphens, or (default).")
	}
	return nil
}

// sourceOf returns the source that a request reads. A request that names no database uses the table's.
func (g *Gate) sourceOf(request plan.Request, t table.Table) table.Source {
	of := table.Source{Project: g.Config.Project, System: request.System, Kind: request.Kind}
	switch {
	case request.System != "": // only Datastore has databases
	case request.Database == "" && t.Source.Kind == request.Kind:
		of.Database = t.Source.Database
	case request.Database != table.DefaultName:
		of.Database = request.Database
	}
	return of
}
