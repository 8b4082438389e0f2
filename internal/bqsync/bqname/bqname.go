// Package bqname names BigQuery tables.
package bqname

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// StagingSuffix ends the name of the dataset that holds a dataset's work in progress.
const StagingSuffix = "_kindsync"

// The names of a table's views are the table's name followed by one of these.
const (
	LiveSuffix    = "_live"
	HistorySuffix = "_history"
)

// EveryTable, as a Ref's table, stands for the whole dataset.
const EveryTable = "*"

const maxTableBytes = 1024

var notInTableNames = regexp.MustCompile(`[^\pL\pM\pN\p{Pc}\p{Pd}\p{Zs}]`)

// A Ref names a table.
type Ref struct {
	Project string `json:"project"`
	Dataset string `json:"dataset"`
	Table   string `json:"table"`
}

// String returns project:dataset.table.
func (r Ref) String() string { return r.Project + ":" + r.Dataset + "." + r.Table }

// Parse is the inverse of String. A project ID may itself hold a colon and dots.
func Parse(id string) (Ref, bool) {
	colon := strings.LastIndex(id, ":")
	dataset, table, ok := strings.Cut(id[colon+1:], ".")
	if colon <= 0 || !ok {
		return Ref{}, false
	}
	return Ref{Project: id[:colon], Dataset: dataset, Table: table}, true
}

// Staging names a table in the staging dataset that goes with r.
func (r Ref) Staging(table string) Ref {
	return Ref{Project: r.Project, Dataset: r.Dataset + StagingSuffix, Table: table}
}

// WholeDataset returns the Ref that stands for r's dataset.
func (r Ref) WholeDataset() Ref {
	r.Table = EveryTable
	return r
}

// OfKind returns the default name of a kind's table. A kind that is no valid
// table name gets a suffix, so that a.b and a/b do not both become a_b.
func OfKind(kind string) string {
	if !notInTableNames.MatchString(kind) && len(kind) <= maxTableBytes {
		return kind
	}
	return Suffixed(kind)
}

// Suffixed returns a name for a kind's table that no other kind has, in any letter case.
func Suffixed(kind string) string {
	hash := sha256.Sum256([]byte(kind))
	return fmt.Sprintf("%.200s_%x", notInTableNames.ReplaceAllString(kind, "_"), hash[:4])
}

// Fold returns the form that names share if they differ only in letter case.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }
