package warehouse

import (
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// This file writes the SQL that export views need.

// MayBeRewritten returns a condition on a row of a loaded table: field f has a value that the synced table may hold in another form. Such a
// value is a zlib blob or, with looksInside, any string or blob that may contain other values. It returns "" if f can have no such value.
func MayBeRewritten(row string, f *bigquery.FieldSchema, looksInside bool) string {
	var texts, blobs []string
	var visit func(f *bigquery.FieldSchema, path string)
	visit = func(f *bigquery.FieldSchema, path string) {
		switch {
		case f.Type == bigquery.BytesFieldType:
			blobs = append(blobs, path)
		case f.Type == bigquery.StringFieldType && looksInside:
			texts = append(texts, path)
		case Column(f.Schema, "app") != nil && Column(f.Schema, "path") != nil && Column(f.Schema, "__key__") == nil:
			return // a key, whose path begins with a quote
		}
		for _, sub := range f.Schema {
			visit(sub, path+"."+sub.Name)
		}
	}
	visit(f, f.Name)
	test := blobMayHold
	if !looksInside {
		test = func(blob string) string {
			return fmt.Sprintf("TO_HEX(SUBSTR(%s, 1, 2)) IN ('7801', '785e', '789c', '78da')", blob)
		}
	}
	if len(texts)+len(blobs) == 0 {
		return ""
	}
	return anyOf(anyValue(row, bigquery.Schema{f}, texts, 0, textMayHold), anyValue(row, bigquery.Schema{f}, blobs, 0, test))
}

// An OverflowName is a row of OverflowNames.
type OverflowName struct {
	Path string `bigquery:"path"` // if it has special characters, it is in double quotes, and only double quotes are escaped
}

// OverflowNames lists up to limit of the properties that are in the overflow of some row, the commonest first.
func OverflowNames(table bqname.Ref, limit int) Job {
	return Job{SQL: fmt.Sprintf("SELECT _k AS path FROM (SELECT __overflow__ FROM %s) AS _t, UNNEST(JSON_KEYS(_t.__overflow__, 1)) AS _k GROUP BY 1 ORDER BY COUNT(*) DESC, 1 LIMIT %d",
		sqltext.Table(table), limit)}
}

// Property returns the name as Datastore has it.
func (n OverflowName) Property() string {
	if quoted, ok := strings.CutPrefix(n.Path, `"`); ok {
		return strings.ReplaceAll(strings.TrimSuffix(quoted, `"`), `\"`, `"`)
	}
	return n.Path
}
