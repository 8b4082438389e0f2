package exportshape

import (
	"cmp"
	"fmt"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// A key holds the SQL for the parts of a Datastore key.
type key struct {
	isSet, namespace, app string
	// tokens is an array of the path's kinds, names and IDs as JSON text, in reverse order. IDs stay text, so they
	// are not rounded.
	tokens string
}

// keyOfText reads the __key__ form of a key in the row's own namespace.
func (b *builder) keyOfText(text string) key {
	return key{
		isSet: text + " IS NOT NULL", namespace: row + ".__namespace__", app: sqltext.Literal(b.Project),
		tokens: fmt.Sprintf(`ARRAY_REVERSE(REGEXP_EXTRACT_ALL(%s, r'"(?:[^"\\]|\\.)*"|[-\w]+'))`, text),
	}
}

// keyOfREST reads a key as Datastore's REST API gives it.
func (b *builder) keyOfREST(json string) key {
	return key{
		isSet:     json + " IS NOT NULL",
		namespace: fmt.Sprintf("IFNULL(JSON_VALUE(%s.partitionId.namespaceId), '')", json),
		app:       fmt.Sprintf("IFNULL(JSON_VALUE(%s.partitionId.projectId), %s)", json, sqltext.Literal(b.Project)),
		tokens: fmt.Sprintf("ARRAY(SELECT p FROM UNNEST(JSON_QUERY_ARRAY(%s.path)) AS e WITH OFFSET AS o, "+
			"UNNEST([TO_JSON_STRING(e.kind), IFNULL(JSON_VALUE(e.id), TO_JSON_STRING(e.name))]) AS p WITH OFFSET AS i ORDER BY o DESC, i DESC)", json),
	}
}

// record returns the SQL for the key as a STRUCT with the fields of f.
func (k key) record(f *bigquery.FieldSchema) string {
	parts := map[string]string{
		"namespace STRING": k.namespace,
		"app STRING":       k.app,
		"path STRING":      `(SELECT STRING_AGG(IF(p LIKE '"%', '"' || JSON_VALUE(p) || '"', NULLIF(p, 'null')), ', ' ORDER BY o DESC) FROM UNNEST(r) AS p WITH OFFSET AS o)`,
		"kind STRING":      "JSON_VALUE(r[SAFE_OFFSET(1)])",
		"name STRING":      `IF(r[SAFE_OFFSET(0)] LIKE '"%', JSON_VALUE(r[SAFE_OFFSET(0)]), NULL)`,
		"id INTEGER":       "SAFE_CAST(r[SAFE_OFFSET(0)] AS INT64)",
	}
	return fmt.Sprintf("(SELECT AS STRUCT %s FROM UNNEST([STRUCT(%s AS r)]) WHERE %s)", sqltext.List(f.Schema, func(part *bigquery.FieldSchema) string {
		return cmp.Or(parts[part.Name+" "+string(part.Type)], sqltext.Nothing(part)) + " AS " + sqltext.Quote(part.Name)
	}), k.tokens, k.isSet)
}
