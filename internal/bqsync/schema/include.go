package schema

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/problem"
)

// MaxNamesBytes bounds the names that one request gives for include or raw.
const MaxNamesBytes = 32 << 10

// ParseNames reads exact names and dotted paths, with commas, | or line breaks between them. It returns them sorted.
func ParseNames(parameter string, given []string) ([]string, error) {
	all := strings.Join(given, ",")
	if len(all) > MaxNamesBytes {
		return nil, problem.BadParameter(parameter, fmt.Sprintf("the names are longer than %d bytes together", MaxNamesBytes),
			"Use fewer names. An embedded entity's name covers all of its properties.")
	}
	var names []string
	for name := range strings.FieldsFuncSeq(all, func(r rune) bool { return r == ',' || r == '|' || r == '\n' }) {
		name = strings.TrimSpace(name)
		if strings.Contains(name, "*") {
			return nil, problem.BadParameter(parameter, fmt.Sprintf("%.100q has a *, and this parameter takes exact names", name),
				"Write each name out. An embedded entity's name covers all that it holds.")
		}
		if name != "" {
			names = append(names, name)
		}
	}
	if len(names) == 0 && strings.TrimSpace(strings.Join(given, "")) != "" {
		return nil, problem.BadParameter(parameter, "it has separators but no name", "Give a name, or leave it out.")
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// An allowList maps each allowed path to true, which allows everything inside it
// too. It maps the paths that lead to an allowed path to false.
type allowList map[string]bool

func newAllowList(list string) allowList {
	l := allowList{}
	for path := range strings.SplitSeq(list, ",") {
		l.add(path)
	}
	return l
}

func (l allowList) add(path string) {
	for leading := range ancestry(path) {
		l[leading] = l[leading] || leading == path
	}
}

func (l allowList) allows(path string) (whole, partly bool) {
	_, partly = l[path]
	return l.entryOver(path) != "", partly
}

// entryOver returns the longest allowed path that is path or leads to it, or "".
func (l allowList) entryOver(path string) string {
	for leading := range ancestry(path) {
		if l[leading] {
			return leading
		}
	}
	return ""
}

// ancestry yields a dotted path, and then each shorter one that leads to it.
func ancestry(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := len(path); end > 0 && yield(path[:end]); {
			end = strings.LastIndexByte(path[:end], '.')
		}
	}
}

// includedPaths returns the paths in the include lists, without the names of system columns, which every row has anyway.
func includedPaths(lists []string) (paths []string) {
	for _, list := range lists {
		paths = append(paths, strings.Split(list, ",")...)
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), reserved)
}
