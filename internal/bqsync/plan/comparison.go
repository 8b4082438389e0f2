package plan

import (
	"cmp"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Comparison names a table that was loaded from an export.
type Comparison struct {
	// With may be incomplete. Request.Loaded fills in the missing parts.
	With bqname.Ref `json:"with,omitzero"`
	AsOf time.Time  `json:"asOf,omitzero"` // when the export was made
}

// Loaded returns the loaded table that the request compares the synced table with. If the request names none, exportLike does.
func (r Request) Loaded(settings table.Values) (bqname.Ref, error) {
	with := r.Compare.With
	if with.Dataset != "" {
		return bqname.Ref{Project: cmp.Or(with.Project, r.Table.Project), Dataset: with.Dataset, Table: cmp.Or(with.Table, bqname.OfKind(r.Kind))}, nil
	}
	if settings.ExportLike == "" {
		return with, problem.BadParameter("with", "it is required when exportLike is not set", "Name the table that bq load has made, as PROJECT:DATASET.TABLE.")
	}
	return settings.LoadedTable(r.Table, r.Kind), nil
}
