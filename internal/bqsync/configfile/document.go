// Package configfile reads and writes a dataset's settings as YAML or JSON. It does no I/O.
// Every setting goes through table.Registry, as a request's parameter would.
package configfile

import (
	"fmt"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// MaxBytes bounds a file.
const MaxBytes = 512 << 10

// The names that are not settings.
const (
	projectName      = "project"
	datasetName      = "dataset"
	databaseName     = "database"
	allKindsName     = "allKinds"
	excludeKindsName = "excludeKinds"
	defaultsName     = "defaults"
	kindsName        = "kinds"
	tableName        = "table"
	sourceName       = "source"
)

var (
	topNames  = []string{projectName, datasetName, databaseName, allKindsName, excludeKindsName, defaultsName, kindsName}
	kindNames = []string{tableName, databaseName, sourceName}
)

// A Document is a parsed settings file.
type Document struct {
	Project, Dataset string
	Database         string // "" is the default one
	AllKinds         bool
	Defaults         table.Values // including excludeKinds
	Kinds            []Kind
	Lines            Lines // of the top level and the defaults
}

// A Kind is one table under kinds.
type Kind struct {
	Name     string
	Table    string // "" leaves the name to the service
	System   string
	Database string // "" is the document's, and table.DefaultName the default one
	Values   table.Values
	Lines    Lines
}

// Lines maps each name in a mapping to its line in the file. The empty name has the line of the mapping itself.
type Lines map[string]int

// Locate turns a problem with a request's parameter into a problem with the file, by adding the line number. A
// subject that is not empty says which part of the file it is about.
func (l Lines) Locate(subject string, err error) error {
	p := problem.From(err)
	if p == nil {
		return err
	}
	message, line := p.Message, l[""]
	if rest, isParameter := strings.CutPrefix(message, "parameter "); isParameter {
		name, _, _ := strings.Cut(rest, ":")
		if message = rest; l[name] > 0 {
			line = l[name]
		}
	}
	if subject != "" {
		message = subject + ": " + message
	}
	if line > 0 {
		message = fmt.Sprintf("line %d: %s", line, message)
	}
	if strings.Contains(p.Remedy, "reset=") {
		return problem.New(p.Kind, message, p.Remedy+" A file resets a setting by leaving it out.")
	}
	return problem.New(p.Kind, message, p.Remedy)
}

func settingsOf(levels ...table.Level) (settings []table.Setting) {
	for _, s := range table.Registry {
		for _, level := range levels {
			if s.Level == level {
				settings = append(settings, s)
			}
		}
	}
	return settings
}

var (
	defaultSettings = settingsOf(table.TableOrDataset, table.DatasetOnly)
	kindSettings    = settingsOf(table.TableOrDataset, table.TableOnly)
)
