package bigquery

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

// This file gives tables the defaults of their dataset, and columns those of their table.

const caseInsensitive = "und:ci"

// applyDefaults gives a new table the defaults that it does not override, apart from its expiry.
func (d *dataset) applyDefaults(meta *bq.Table) {
	meta.EncryptionConfiguration = cmp.Or(meta.EncryptionConfiguration, d.meta.DefaultEncryptionConfiguration)
	if !slices.Contains(meta.ForceSendFields, "DefaultCollation") {
		meta.DefaultCollation = cmp.Or(meta.DefaultCollation, d.meta.DefaultCollation)
	}
	if meta.TimePartitioning != nil {
		by := *meta.TimePartitioning
		by.ExpirationMs = cmp.Or(by.ExpirationMs, d.meta.DefaultPartitionExpirationMs)
		meta.TimePartitioning = &by
	}
}

// lifetimeOf returns the default expiration that a new table inherits, in milliseconds, or 0.
func (d *dataset) lifetimeOf(meta *bq.Table) int64 {
	if meta.ExpirationTime != 0 || meta.TimePartitioning != nil && d.meta.DefaultPartitionExpirationMs > 0 {
		return 0
	}
	return d.meta.DefaultTableExpirationMs
}

func (d *dataset) hasNamesDifferingOnlyInCase() bool {
	folded := map[string]bool{}
	for name := range d.tables {
		folded[strings.ToLower(name)] = true
	}
	return len(folded) < len(d.tables)
}

type sentField struct {
	Collation *string
	Fields    []sentField
}

// markEmptyCollations notes in ForceSendFields where a request has an empty collation, which
// overrides a default. The generated types cannot tell that from none.
func markEmptyCollations(body []byte, meta *bq.Table) {
	var sent struct {
		DefaultCollation *string
		Schema           sentField
	}
	_ = json.Unmarshal(body, &sent) // it has been decoded before
	if sent.DefaultCollation != nil {
		meta.ForceSendFields = []string{"DefaultCollation"}
	}
	if meta.Schema != nil {
		markSentCollations(sent.Schema.Fields, meta.Schema.Fields)
	}
}

func markSentCollations(sent []sentField, fields []*bq.TableFieldSchema) {
	for i, f := range fields[:min(len(sent), len(fields))] {
		if f == nil {
			continue
		}
		if markSentCollations(sent[i].Fields, f.Fields); sent[i].Collation != nil {
			f.ForceSendFields = []string{"Collation"}
		}
	}
}

func markAllCollations(fields []*bq.TableFieldSchema) {
	for _, f := range fields {
		f.ForceSendFields = []string{"Collation"}
		markAllCollations(f.Fields)
	}
}

// inheritCollation gives the table's default to each STRING field that is not among the old ones and states none.
func inheritCollation(meta *bq.Table, old []*bq.TableFieldSchema) error {
	if meta.Schema == nil {
		return nil
	}
	return collate(meta.Schema.Fields, old, meta.DefaultCollation)
}

func collate(fields, old []*bq.TableFieldSchema, fallback string) error {
	known := make(map[string]*bq.TableFieldSchema, len(old))
	for _, f := range old {
		known[strings.ToLower(f.Name)] = f
	}
	for _, f := range fields {
		if f == nil {
			continue // checkField refuses it
		}
		stated, was := f.Collation != "" || f.ForceSendFields != nil, known[strings.ToLower(f.Name)]
		f.ForceSendFields = nil
		switch kind, _ := kindOf(f.Type); {
		case was != nil && stated && f.Collation != was.Collation:
			return errInvalid("Field %s has changed its collation from %q to %q", f.Name, was.Collation, f.Collation)
		case was != nil:
			f.Collation = was.Collation
		case !stated && kind == dialect.String:
			f.Collation = fallback
		}
		if err := collate(f.Fields, cmp.Or(was, &bq.TableFieldSchema{}).Fields, fallback); err != nil {
			return err
		}
	}
	return nil
}
