package admin

import (
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

// A column is one node of a schema tree.
type column struct {
	*schema.Column
	Excluded bool
	Withheld redact.Reason // zero unless a value in the sample would be withheld
	Inner    []column
}

// A columnTree is a schema with what the rules leave out marked.
type columnTree struct {
	Top             []column
	Total, Excluded int
	// LeftOut and Hashed list property paths. They omit a path that is nested in another on the list.
	LeftOut, Hashed []string

	withheld []redact.Withholding
}

func newColumnTree(columns *schema.Schema, rules *schema.Rules, withheld ...redact.Withholding) *columnTree {
	tree := &columnTree{withheld: withheld}
	tree.Top = tree.level(columns.Top().Fields, "", rules)
	return tree
}

func (t *columnTree) level(fields []*schema.Column, prefix string, rules *schema.Rules) []column {
	nodes := make([]column, len(fields))
	for i, field := range fields {
		path := prefix + field.Property
		nodes[i] = column{Column: field, Excluded: rules.Excludes(path)}
		if at := slices.IndexFunc(t.withheld, func(w redact.Withholding) bool { return w.Path == path }); at >= 0 {
			nodes[i].Withheld = t.withheld[at].Reason
		}
		if nodes[i].Excluded {
			t.LeftOut = withOutermost(t.LeftOut, path)
		} else if rules.Hashes(path) {
			t.Hashed = withOutermost(t.Hashed, path)
		}
		// A point's lat and long are not properties, so no pattern can leave one out.
		if field.Form != schema.FormPoint {
			nodes[i].Inner = t.level(field.Fields, path+".", rules)
		}
		t.Total++
		if nodes[i].Excluded {
			t.Excluded++
		}
	}
	return nodes
}

// withOutermost appends path unless it is nested in the last one. Paths must arrive in depth-first order.
func withOutermost(paths []string, path string) []string {
	if n := len(paths); n > 0 && strings.HasPrefix(path, paths[n-1]+".") {
		return paths
	}
	return append(paths, path)
}
