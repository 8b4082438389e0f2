package bqsync

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	maxTableBytes   = 1024
	maxDatasetBytes = 1024 - len(warehouse.StagingSuffix)
	maxKindBytes    = 1500
)

var (
	validDatabase   = regexp.MustCompile(`^[A-Za-z0-9-]{4,63}$`)
	notInTableNames = regexp.MustCompile(`[^\pL\pM\pN\p{Pc}\p{Pd}\p{Zs}]`)
)

// TableName returns the name of a kind's table. A kind that is no valid table
// name gets a suffix, so that a.b and a/b do not meet in a_b.
func TableName(kind string) string {
	name := notInTableNames.ReplaceAllString(kind, "_")
	if name == kind && len(name) <= maxTableBytes {
		return name
	}
	hash := sha256.Sum256([]byte(kind))
	return fmt.Sprintf("%.200s_%x", name, hash[:4])
}

// IsStateKind reports whether a kind holds the service's own state.
func IsStateKind(kind string) bool { return strings.HasPrefix(kind, runstate.KindPrefix) }

func (s *Service) checkDestination(table warehouse.Ref) error {
	switch {
	case !config.IsDestination(table.Project, "any"):
		return problem.BadParameter("project", fmt.Sprintf("%.100q is not a project ID", table.Project),
			"Give the project's ID, in lower case, not its name.")
	case !config.IsDestination(table.Project, table.Dataset) || len(table.Dataset) > maxDatasetBytes:
		return problem.BadParameter("dataset", fmt.Sprintf("%.100q is not a dataset ID", table.Dataset),
			"Use letters, digits and underscores, without the project.")
	case strings.HasSuffix(table.Dataset, warehouse.StagingSuffix):
		return problem.BadParameter("dataset", "names that end in "+warehouse.StagingSuffix+" are for staging", "Choose another dataset.")
	case table.Table != runstate.AllKinds && (table.Table != TableName(table.Table) || !utf8.ValidString(table.Table)):
		return problem.BadParameter("table", fmt.Sprintf("%.100q is not a table name", table.Table),
			"Use up to 1,024 bytes of letters, digits, underscores, dashes and spaces, without the dataset.")
	case !s.config.AllowsDestination(table.Project, table.Dataset):
		return problem.New(problem.Forbidden,
			fmt.Sprintf("parameters project and dataset: %s:%s is not an allowed destination", table.Project, table.Dataset),
			"Add it to the service's ALLOWED_DESTINATIONS.")
	}
	return nil
}

func checkSourceNames(request runstate.Request) error {
	switch kind := request.Kind; {
	case kind == "" || len(kind) > maxKindBytes || !utf8.ValidString(kind):
		return problem.BadParameter("kind", fmt.Sprintf("%.100q is not a kind's name", kind), "Give 1 to 1,500 bytes of UTF-8.")
	case request.System == "" && (IsStateKind(kind) || source.IsSystemKind(kind)):
		return problem.BadParameter("kind", fmt.Sprintf("%q belongs to Datastore or to the service itself", kind), "Name one of your app's kinds.")
	case request.Database != "" && request.Database != runstate.DefaultName && !validDatabase.MatchString(request.Database):
		return problem.BadParameter("database", fmt.Sprintf("%.100q is not a database ID", request.Database),
			"Give 4 to 63 letters, digits and hyphens, or (default).")
	}
	for _, namespace := range request.Namespaces.Names {
		if !keypath.IsNamespace(namespace) {
			return problem.BadParameter("namespace", fmt.Sprintf("%.120q is not a namespace", namespace),
				"Give up to 100 letters, digits, dots, hyphens and underscores, or * or (default).")
		}
	}
	return nil
}

// sourceOf returns what a request reads. It keeps the database of the table, which may be nil, unless it names one.
func (s *Service) sourceOf(request runstate.Request, table *runstate.Table) runstate.Source {
	of := runstate.Source{Project: s.config.Project, System: request.System, Kind: request.Kind}
	switch {
	case request.Database == "" && table != nil && table.Source.Kind == request.Kind:
		of.Database = table.Source.Database
	case request.Database != runstate.DefaultName:
		of.Database = request.Database
	}
	return of
}

func describe(of runstate.Source) string {
	switch {
	case of.System == runstate.DynamoDB:
		return fmt.Sprintf("DynamoDB table %q", of.Kind)
	case of.Database != "":
		return fmt.Sprintf("kind %q of database %s", of.Kind, of.Database)
	}
	return fmt.Sprintf("kind %q", of.Kind)
}

func namespaceLabel(namespace string) string {
	if namespace == "" {
		return runstate.DefaultName
	}
	return namespace
}
