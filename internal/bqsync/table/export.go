package table

import (
	"cmp"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/problem"
)

// Export records a table's export view, which has the shape that bq load gives a Datastore export.
type Export struct {
	View bqname.Ref `json:"view,omitzero"` // the one that the service has made, if any
	// Overflowing names the properties that the view also looks for in __overflow__. Each run that could have put
	// another property there updates it.
	Overflowing []string `json:"overflowing,omitempty"`
}

// ExportView returns the name that a table's export view is to have, or the zero Ref.
func (v Values) ExportView(of bqname.Ref) bqname.Ref {
	if v.ExportViews == "" {
		return bqname.Ref{}
	}
	of.Dataset = v.ExportViews
	return of
}

// LoadedTable returns the table of a kind that exportLike points to, or the zero Ref.
func (v Values) LoadedTable(of bqname.Ref, kind string) bqname.Ref {
	like, ok := bqname.ParseDataset(v.ExportLike)
	if !ok {
		return bqname.Ref{}
	}
	return bqname.Ref{Project: cmp.Or(like.Project, of.Project), Dataset: like.Dataset, Table: bqname.OfKind(kind)}
}

func datasetName(at func(*Values) *string, anyProject bool) field {
	return single(func(v Values) string { return *at(&v) }, func(v *Values, value string) { *at(v) = value },
		func(parameter, given string) (string, error) {
			ref, ok := bqname.ParseDataset(given)
			switch {
			case strings.EqualFold(ref.Dataset, "true") || strings.EqualFold(ref.Dataset, "false"):
				return "", problem.BadParameter(parameter, "it takes the name of a dataset, and is not a switch", "Name a dataset, or pass reset="+parameter+" to turn it off.")
			case !anyProject:
				return ref.Dataset, require(ok && ref.Project == "", parameter, given, "a dataset's ID, without its project")
			case ref.Project == "":
				return ref.Dataset, require(ok, parameter, given, "DATASET or PROJECT:DATASET")
			}
			return ref.Project + ":" + ref.Dataset, nil
		})
}
