package configure

import (
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/spelling"
)

// mostExamined bounds the comparisons of each name with every kind.
const mostExamined = 100

// misspellings looks for typing errors among a document's newly listed kinds that have no entities, and among
// its new values of excludeKinds. found lists the app's kinds. A name that resembles none of them is assumed
// to be a kind that the app has not written yet.
func misspellings(doc *configfile.Document, empty []configfile.Kind, excluded, found []string) (faults []error) {
	const remedy = "Correct the name. If the app has not written that kind yet, apply the file with --force, or force=true."
	isListed := map[string]bool{}
	for _, k := range doc.Kinds {
		isListed[k.Name] = true
	}
	unlisted := slices.DeleteFunc(slices.Clone(found), func(kind string) bool { return isListed[kind] })
	published := slices.DeleteFunc(slices.Clone(unlisted), func(kind string) bool { return !doc.AllKinds || doc.Defaults.ExcludesKind(kind) })
	for i, k := range empty {
		var cause string
		if i < mostExamined && typoOf(k.Name, unlisted) != "" {
			cause = fmt.Sprintf("did you mean %.200q?", typoOf(k.Name, unlisted))
		} else if len(published) > 0 && k.Values.Spec().Restricts() {
			cause = "if another kind was meant, allKinds would publish that one without these restrictions"
		} else {
			continue
		}
		faults = append(faults, k.Lines.Locate("", problem.New(problem.Invalid, fmt.Sprintf("kind %.200q has no entities; %s", k.Name, cause), remedy)))
	}
	for _, name := range excluded[:min(len(excluded), mostExamined)] {
		if meant := typoOf(name, published); meant != "" && kindAlone(name) == name && !slices.Contains(found, name) {
			faults = append(faults, doc.Lines.Locate("", problem.BadParameter("excludeKinds", fmt.Sprintf("there is no kind %.200q; did you mean %.200q?", name, meant), remedy)))
		}
	}
	return faults
}

// typoOf returns the kind that has nearly that name, or "".
func typoOf(name string, kinds []string) string {
	return spelling.Within(max(1, len(name)/3), name, kinds)
}
