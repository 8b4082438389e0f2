package bigquery

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

const (
	maxNameBytes         = 1024
	maxColumnName        = 300
	maxColumns           = 10000
	maxRecordDepth       = 15
	maxColumnDescription = 1024
	maxTableDescription  = 16384
	maxLabels            = 64
	maxClusteringColumns = 4
)

var (
	tableName       = regexp.MustCompile(`^[\pL\pM\pN\p{Pc}\p{Pd}\p{Zs}]+$`)
	columnName      = regexp.MustCompile(`^[\pL\pM\pN\p{Pc}\p{Pd}\p{Zs}\t&%=+:'<>#|]+$`)
	forbiddenPrefix = regexp.MustCompile(`(?i)^(_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_SEQUENCE_NUMBER|_CHANGE_TYPE|_CHANGE_TIMESTAMP)`)
	labelKey        = regexp.MustCompile(`^[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\pN_-]{0,62}$`)
	labelValue      = regexp.MustCompile(`^[\p{Ll}\p{Lo}\pN_-]{0,63}$`)
)

// checkTable validates a table's definition and gives its schema the canonical spelling.
func checkTable(id tableID, meta *bq.Table) error {
	switch {
	case !tableName.MatchString(id.table) || len(id.table) > maxNameBytes:
		return errInvalid("Invalid table ID %q.", id.table)
	case meta.MaterializedView != nil, meta.ExternalDataConfiguration != nil, meta.RangePartitioning != nil:
		return errUnimplemented("materialized views, external tables and range partitioning")
	case meta.View != nil && (meta.TimePartitioning != nil || meta.Clustering != nil || meta.TableConstraints != nil || meta.EncryptionConfiguration != nil):
		return errInvalid("A view cannot have partitioning, clustering, constraints or an encryption key")
	case meta.RequirePartitionFilter && meta.TimePartitioning == nil:
		return errInvalid("Only a partitioned table can require a partition filter")
	case utf8.RuneCountInString(meta.Description) > maxTableDescription:
		return errInvalid("The description of a table may have at most %d characters", maxTableDescription)
	}
	meta.Schema = cmp.Or(meta.Schema, &bq.TableSchema{})
	count, err := checkFields(meta.Schema.Fields, 0)
	if err != nil {
		return err
	}
	if count > maxColumns {
		return errInvalid("Too many total leaf fields: %d, max allowed field count: %d", count, maxColumns)
	}
	return cmp.Or(checkLabels(meta.Labels), checkClustering(meta), checkPartitioning(meta), checkConstraints(meta))
}

// checkFields returns the number of fields, nested ones included.
func checkFields(fields []*bq.TableFieldSchema, depth int) (int, error) {
	count := len(fields)
	seen := make(map[string]bool, count)
	for _, f := range fields {
		if err := checkField(f, depth); err != nil {
			return 0, err
		}
		if seen[strings.ToLower(f.Name)] {
			return 0, errInvalid("Field %s already exists in schema", f.Name)
		}
		seen[strings.ToLower(f.Name)] = true
		nested, err := checkFields(f.Fields, depth+1)
		if err != nil {
			return 0, err
		}
		count += nested
	}
	return count, nil
}

func checkField(f *bq.TableFieldSchema, depth int) error {
	if f == nil {
		return errInvalid("A field of the schema is null")
	}
	kind, known := kindOf(f.Type)
	f.Mode = strings.ToUpper(f.Mode)
	switch {
	case !columnName.MatchString(f.Name) || utf8.RuneCountInString(f.Name) > maxColumnName:
		return errInvalid("Invalid field name %q. Fields must contain the allowed characters, and be at most 300 characters long.", f.Name)
	case forbiddenPrefix.MatchString(f.Name):
		return errInvalid("Invalid field name %q. Field names are not allowed to start with the (case-insensitive) prefix %s", f.Name, forbiddenPrefix.FindString(f.Name))
	case slices.Contains([]string{"BIGNUMERIC", "INTERVAL", "RANGE"}, f.Type):
		return errUnimplemented("the type " + f.Type)
	case f.DefaultValueExpression != "", f.MaxLength != 0, f.Precision != 0:
		return errUnimplemented("default values and parameterized types")
	case f.Collation != "" && (f.Collation != caseInsensitive || kind != dialect.String):
		return errInvalid("Field %s cannot have the collation %q", f.Name, f.Collation)
	case !known:
		return errInvalid("Invalid value for type: %s is not a valid value", f.Type)
	case !slices.Contains([]string{"", "NULLABLE", "REQUIRED", "REPEATED"}, f.Mode):
		return errInvalid("Invalid value for mode: %s is not a valid value", f.Mode)
	case kind == dialect.Struct && len(f.Fields) == 0:
		return errInvalid("Field %s is type RECORD but has no schema", f.Name)
	case kind != dialect.Struct && len(f.Fields) > 0:
		return errInvalid("Field %s has subfields but is not of type RECORD", f.Name)
	case kind == dialect.Struct && depth >= maxRecordDepth:
		return errInvalid("Field %s is too deeply nested: a schema may have at most %d levels of RECORD", f.Name, maxRecordDepth)
	case utf8.RuneCountInString(f.Description) > maxColumnDescription:
		return errInvalid("The description for field %s is too long. The maximum length is %d characters.", f.Name, maxColumnDescription)
	case f.PolicyTags != nil && (len(f.PolicyTags.Names) > 1 || len(f.PolicyTags.Names) == 1 && kind == dialect.Struct):
		return errInvalid("Field %s: only a leaf field can have a policy tag, and at most one", f.Name)
	}
	f.Type = restType(kind)
	return nil
}

func checkLabels(labels map[string]string) error {
	if len(labels) > maxLabels {
		return errInvalid("A resource may have at most %d labels", maxLabels)
	}
	for key, value := range labels {
		if !labelKey.MatchString(key) || !labelValue.MatchString(value) {
			return errInvalid("Label %q with value %q has invalid characters or length.", key, value)
		}
	}
	return nil
}

func hasColumnOfType(meta *bq.Table, name string, types ...string) bool {
	i := fieldIndex(meta.Schema.Fields, name)
	return i >= 0 && meta.Schema.Fields[i].Mode != "REPEATED" && slices.Contains(types, meta.Schema.Fields[i].Type)
}

func clusteringOf(meta *bq.Table) []string {
	if meta.Clustering == nil {
		return nil
	}
	return meta.Clustering.Fields
}

func checkClustering(meta *bq.Table) error {
	if len(clusteringOf(meta)) > maxClusteringColumns {
		return errInvalid("Too many clustering fields: at most %d are allowed", maxClusteringColumns)
	}
	for _, name := range clusteringOf(meta) {
		if !hasColumnOfType(meta, name, "STRING", "INTEGER", "NUMERIC", "BOOLEAN", "TIMESTAMP", "DATE", "DATETIME", "GEOGRAPHY") {
			return errInvalid("The field %s specified for clustering is not a top-level, non-repeated field of a type that supports clustering", name)
		}
		if meta.Schema.Fields[fieldIndex(meta.Schema.Fields, name)].Collation != "" {
			return errInvalid("The field %s specified for clustering has a collation, which is not supported", name)
		}
	}
	return nil
}

func checkConstraints(meta *bq.Table) error {
	constraints := cmp.Or(meta.TableConstraints, &bq.TableConstraints{})
	columns := slices.Clone(cmp.Or(constraints.PrimaryKey, &bq.TableConstraintsPrimaryKey{}).Columns)
	for _, key := range constraints.ForeignKeys {
		if key == nil || slices.Contains(key.ColumnReferences, nil) {
			return errInvalid("A foreign key, or one of its column references, is null")
		}
		for _, reference := range key.ColumnReferences {
			columns = append(columns, reference.ReferencingColumn)
		}
	}
	for _, name := range columns {
		if !hasColumnOfType(meta, name, "STRING", "INTEGER", "NUMERIC", "BOOLEAN", "TIMESTAMP", "DATE", "DATETIME", "BYTES") {
			return errInvalid("The column %s of a key constraint is not a top-level, non-repeated field of a type that keys support", name)
		}
	}
	return nil
}

// A partitioning has no unit if the table is not partitioned, and no column if it goes by ingestion time.
type partitioning struct{ unit, column string }

func partitioningOf(meta *bq.Table) partitioning {
	if meta.TimePartitioning == nil {
		return partitioning{}
	}
	return partitioning{cmp.Or(meta.TimePartitioning.Type, "DAY"), strings.ToLower(meta.TimePartitioning.Field)}
}

func checkPartitioning(meta *bq.Table) error {
	p := partitioningOf(meta)
	if !slices.Contains([]string{"", "HOUR", "DAY", "MONTH", "YEAR"}, p.unit) {
		return errInvalid("Invalid time partitioning type: %s", p.unit)
	}
	if p.column != "" && !hasColumnOfType(meta, p.column, "TIMESTAMP", "DATE", "DATETIME") {
		return errInvalid("The field %s specified for time partitioning can only be a top-level TIMESTAMP, DATE or DATETIME", p.column)
	}
	return nil
}
