package bqname

import (
	"regexp"
	"strings"
)

// A project's ID may begin with a domain and a colon.
const (
	projectForm = `((?:[a-z0-9.-]+:)?[a-z][a-z0-9-]*[a-z0-9])`
	datasetForm = `(\w+)`
)

var (
	typedDataset = regexp.MustCompile(`^(?:` + projectForm + `[:.])?` + datasetForm + `$`)
	typedTable   = regexp.MustCompile(`^(?:` + projectForm + `[:.])?` + datasetForm + `\.([^.:]+)$`)
)

const maxDatasetBytes = 1024

func unquoted(text string) string { return strings.Trim(strings.TrimSpace(text), "`") }

// ParseDataset reads DATASET, with or without its project and a colon or a dot before it.
func ParseDataset(text string) (Ref, bool) {
	m := typedDataset.FindStringSubmatch(unquoted(text))
	if m == nil || len(m[2]) > maxDatasetBytes {
		return Ref{}, false
	}
	return Ref{Project: m[1], Dataset: m[2]}, true
}

// ParseTyped reads the name of a table or a dataset, as bq or SQL writes it. Missing parts are empty in the
// result, and so is the table of DATASET.*.
func ParseTyped(text string) (Ref, bool) {
	m := typedTable.FindStringSubmatch(unquoted(text))
	switch {
	case m == nil:
		return ParseDataset(text)
	case m[3] == EveryTable:
		m[3] = ""
	}
	return Ref{Project: m[1], Dataset: m[2], Table: m[3]}, len(m[2]) <= maxDatasetBytes && OfKind(m[3]) == m[3]
}
