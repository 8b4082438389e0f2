package bqsync

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// columnPath returns the column that holds a property, which may be dotted, or nil.
func columnPath(columns *schema.Schema, property string) (path []string) {
	level := columns.Top().Fields
	for part := range strings.SplitSeq(property, ".") {
		i := slices.IndexFunc(level, func(c *schema.Column) bool { return c.Property == part })
		if i < 0 {
			return nil
		}
		path, level = append(path, level[i].Name), level[i].Fields
	}
	return path
}

// A layout is how a table is partitioned and clustered.
type layout struct {
	partitioning *bigquery.TimePartitioning
	clustering   []string
}

var clusterable = []bigquery.FieldType{bigquery.StringFieldType, bigquery.IntegerFieldType, bigquery.BooleanFieldType, bigquery.TimestampFieldType}

// layoutOf returns what the settings ask for. A name in them is a property's or a column's.
func layoutOf(settings runstate.Settings, columns *schema.Schema) (layout, error) {
	fields := columns.Table()
	find := func(parameter, name string, types ...bigquery.FieldType) (string, error) {
		if path := columnPath(columns, name); len(path) == 1 {
			name = path[0]
		}
		if f := warehouse.Column(fields, name); f != nil && !f.Repeated && slices.Contains(types, f.Type) {
			return f.Name, nil
		}
		return "", problem.BadParameter(parameter, fmt.Sprintf("%.100q is not a single, top-level column of type %v", name, types),
			fmt.Sprintf("Choose one from /schema, or pass reset=%s.", parameter))
	}
	var l layout
	if settings.PartitionBy != "" {
		name, unit := settings.PartitionBy, bigquery.MonthPartitioningType
		for _, u := range []bigquery.TimePartitioningType{bigquery.DayPartitioningType, bigquery.MonthPartitioningType, bigquery.YearPartitioningType} {
			if bare, ok := strings.CutSuffix(settings.PartitionBy, ":"+strings.ToLower(string(u))); ok {
				name, unit = bare, u
			}
		}
		column, err := find("partitionBy", name, bigquery.TimestampFieldType)
		if err != nil {
			return l, err
		}
		l.partitioning = &bigquery.TimePartitioning{Field: column, Type: unit}
	}
	for _, name := range settings.ClusterBy {
		column, err := find("clusterBy", name, clusterable...)
		if err != nil {
			return l, err
		}
		l.clustering = append(l.clustering, column)
	}
	return l, nil
}

// checkLayout refuses a partitionBy or clusterBy that no run could apply.
func (s *Service) checkLayout(ctx context.Context, c *checked) error {
	given := c.request.Settings
	if given.PartitionBy == "" && given.ClusterBy == nil {
		return nil
	}
	columns, err := publishedSchema(c.request.Table, c.published, c.target)
	if err != nil {
		return err
	}
	l, err := layoutOf(given, columns)
	if err != nil {
		if columns, err = s.infer(ctx, c.source, c.request.Namespaces, columns, c.rules); err != nil {
			return err
		}
		if l, err = layoutOf(given, columns); err != nil {
			return err
		}
	}
	if want := l.partitioning; want != nil && c.target != nil {
		if has := c.target.TimePartitioning; has == nil || has.Field != want.Field || has.Type != want.Type {
			return problem.New(problem.Conflict, fmt.Sprintf("parameter partitionBy: BigQuery cannot change how %s is partitioned", c.request.Table),
				"Pass table= with a new name, or drop the table and send this request again.")
		}
	}
	return nil
}

// withDeletedColumn adds the column that deletes=keep needs.
func withDeletedColumn(fields bigquery.Schema, settings runstate.Settings) bigquery.Schema {
	if !settings.KeepsDeleted() || warehouse.Column(fields, schema.ColDeleted) != nil {
		return fields
	}
	return append(slices.Clone(fields), &bigquery.FieldSchema{
		Name: schema.ColDeleted, Type: bigquery.TimestampFieldType,
		Description: "The read time of the run that found the entity deleted; NULL while it exists.",
	})
}

// newTarget describes the table to create for a source.
func newTarget(of runstate.Source, settings runstate.Settings, columns *schema.Schema) (*bigquery.TableMetadata, error) {
	l, err := layoutOf(settings, columns)
	if l.clustering == nil {
		l.clustering = []string{schema.ColKey}
	}
	return &bigquery.TableMetadata{
		Description:      "A mirror of " + describe(of) + ", kept by Kindsync.",
		Labels:           map[string]string{warehouse.OwnerLabel: of.ID()},
		Schema:           withDeletedColumn(columns.Table(), settings),
		TimePartitioning: l.partitioning,
		Clustering:       &bigquery.Clustering{Fields: l.clustering},
	}, err
}
