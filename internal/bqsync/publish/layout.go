package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

var clusterable = []bigquery.FieldType{bigquery.StringFieldType, bigquery.IntegerFieldType, bigquery.NumericFieldType, bigquery.BooleanFieldType, bigquery.TimestampFieldType}

// findColumn returns the column that a setting names, by its property's name or its own.
func findColumn(columns *schema.Schema, parameter, name string, types ...bigquery.FieldType) (string, error) {
	if path := columns.PathOf(name); len(path) == 1 {
		name = path[0]
	}
	if f := warehouse.Column(columns.Table(), name); f != nil && !f.Repeated && slices.Contains(types, f.Type) {
		return f.Name, nil
	}
	return "", problem.BadParameter(parameter, fmt.Sprintf("%.100q is not a single, top-level column of type %s", name, plural.Or(types)),
		fmt.Sprintf("Choose one from /schema, or pass reset=%s.", parameter))
}

func partitioningOf(partitionBy string, columns *schema.Schema) (*bigquery.TimePartitioning, error) {
	if partitionBy == "" {
		return nil, nil
	}
	name, unit := partitionBy, bigquery.MonthPartitioningType
	for _, u := range []bigquery.TimePartitioningType{bigquery.DayPartitioningType, bigquery.MonthPartitioningType, bigquery.YearPartitioningType} {
		if bare, ok := strings.CutSuffix(partitionBy, ":"+strings.ToLower(string(u))); ok {
			name, unit = bare, u
		}
	}
	column, err := findColumn(columns, "partitionBy", name, bigquery.TimestampFieldType)
	if err != nil {
		return nil, err
	}
	return &bigquery.TimePartitioning{Field: column, Type: unit}, nil
}

// clusteringOf returns the columns of clusterBy that BigQuery can cluster by, and the error for the first that it cannot.
func clusteringOf(clusterBy []string, columns *schema.Schema) (usable []string, first error) {
	for _, name := range clusterBy {
		column, err := findColumn(columns, "clusterBy", name, clusterable...)
		if first = cmp.Or(first, err); err == nil && !slices.Contains(usable, column) {
			usable = append(usable, column)
		}
	}
	return usable, first
}

func noLongerApplies(err error) []string {
	if err == nil {
		return nil
	}
	return []string{"A stored setting no longer applies in full: " + err.Error() + "."}
}

// newLayout returns partitionBy and clusterBy where they differ from the stored settings. Only a new value can make a request fail.
func (d *Destination) newLayout(settings table.Values) (fresh table.Values) {
	if settings.PartitionBy != d.stored.Settings.PartitionBy {
		fresh.PartitionBy = settings.PartitionBy
	}
	if !slices.Equal(settings.ClusterBy, d.stored.Settings.ClusterBy) {
		fresh.ClusterBy = settings.ClusterBy
	}
	return fresh
}

func layoutFits(settings table.Values, columns *schema.Schema) (*bigquery.TimePartitioning, error) {
	partitioning, errPartition := partitioningOf(settings.PartitionBy, columns)
	_, errCluster := clusteringOf(settings.ClusterBy, columns)
	return partitioning, cmp.Or(errPartition, errCluster)
}

// CheckLayout refuses a new partitionBy or clusterBy that no run could apply. If the table's columns do not include the named ones, it
// calls infer to extend them from a sample.
func (d *Destination) CheckLayout(p plan.Plan, infer func(base *schema.Schema) (*schema.Schema, error)) error {
	fresh := d.newLayout(p.Settings)
	if fresh.PartitionBy == "" && fresh.ClusterBy == nil {
		return nil
	}
	rules, err := p.Settings.Rules()
	if err = cmp.Or(d.Unusable, err); err != nil {
		return err
	}
	want, err := layoutFits(fresh, schema.Extend(d.Columns, nil, rules))
	if err != nil {
		columns, err := infer(d.Columns)
		if err != nil {
			return err
		}
		if want, err = layoutFits(fresh, columns); err != nil {
			return err
		}
	}
	if want != nil && d.Metadata != nil {
		if has := d.Metadata.TimePartitioning; has == nil || has.Field != want.Field || has.Type != want.Type {
			return problem.New(problem.Conflict, fmt.Sprintf("parameter partitionBy: BigQuery cannot change how %s is partitioned", d.stored.Ref),
				"Pass table= with a new name, or drop the table and send this request again."+d.costOfDropping())
		}
	}
	return nil
}

// withDeletedColumn adds the column that deletes=keep needs.
func withDeletedColumn(fields bigquery.Schema, settings table.Values) bigquery.Schema {
	if !settings.KeepsDeleted() || warehouse.Column(fields, schema.ColDeleted) != nil {
		return fields
	}
	return append(slices.Clone(fields), &bigquery.FieldSchema{
		Name: schema.ColDeleted, Type: bigquery.TimestampFieldType,
		Description: "The read time of the run that found the entity deleted; NULL while it exists.",
	})
}

// newTable describes the table to create. If a stored partitionBy or clusterBy does not fit the columns, it is left out, with a warning.
func (d *Destination) newTable(p plan.Plan, columns *schema.Schema) (metadata *bigquery.TableMetadata, warnings []string, err error) {
	if _, err := layoutFits(d.newLayout(p.Settings), columns); err != nil {
		return nil, nil, err
	}
	partitioning, errPartition := partitioningOf(p.Settings.PartitionBy, columns)
	clustering, errCluster := clusteringOf(p.Settings.ClusterBy, columns)
	if len(clustering) == 0 {
		clustering = []string{schema.ColKey}
	}
	return &bigquery.TableMetadata{
		Description:      "A mirror of " + d.stored.Source.String() + ", kept by Kindsync.",
		Labels:           map[string]string{warehouse.OwnerLabel: d.stored.Source.ID()},
		Schema:           withDeletedColumn(columns.Table(), p.Settings),
		TimePartitioning: partitioning,
		EncryptionConfig: d.formerKey().Config(),
		Clustering:       &bigquery.Clustering{Fields: clustering},
	}, slices.Concat(noLongerApplies(errPartition), noLongerApplies(errCluster)), nil
}

// Create creates the empty table, and its datasets if they are missing.
func (d *Destination) Create(ctx context.Context, p plan.Plan, columns *schema.Schema, defaultLocation string) error {
	metadata, _, err := d.newTable(p, columns)
	if err != nil {
		return err
	}
	if _, err := d.warehouse.EnsureDatasets(ctx, d.stored.Ref, defaultLocation); err != nil {
		return err
	}
	created, err := d.warehouse.Create(ctx, d.stored.Ref, metadata)
	if err != nil || created {
		return err
	}
	// Another request came first, or the reply to this one was lost.
	if metadata, err = d.warehouse.Find(ctx, d.stored.Ref); err != nil {
		return err
	}
	found, err := Open(ctx, d.warehouse, metadata, d.stored, columns)
	if err != nil {
		return err
	}
	return found.Adopt(ctx)
}

// Recluster applies clusterBy for a run that has no rows to publish, and returns warnings.
func (d *Destination) Recluster(ctx context.Context, p plan.Plan, stillWanted func(context.Context) error) ([]string, error) {
	clustering, warnings := d.clusteringFor(p.Settings, d.Columns, d.Metadata.Schema)
	if !p.Publishes || len(clustering) == 0 || slices.Equal(clustering, warehouse.ClusteringOf(d.Metadata)) {
		return nil, nil
	}
	if err := stillWanted(ctx); err != nil {
		return nil, err
	}
	return warnings, d.alter(ctx, warehouse.Alteration{Owner: d.stored.Source.ID(), Clustering: clustering})
}

// clusteringFor returns the clustering that the table should change to, or nil to leave it.
func (d *Destination) clusteringFor(settings table.Values, columns *schema.Schema, wanted bigquery.Schema) (clustering, warnings []string) {
	if settings.PartitionBy != "" && d.Metadata.TimePartitioning == nil {
		warnings = []string{"partitionBy does not apply, because the table was recreated without partitioning. Drop the table, and the next run creates it partitioned." + d.costOfDropping()}
	}
	clustering, err := clusteringOf(settings.ClusterBy, columns)
	if i := slices.IndexFunc(clustering, d.isCollated); i >= 0 {
		warnings = append(warnings, fmt.Sprintf("clusterBy does not apply to %s, because BigQuery cannot cluster by a column that has a collation.", clustering[i]))
		clustering = slices.DeleteFunc(clustering, d.isCollated)
	}
	if warnings = append(warnings, noLongerApplies(err)...); len(clustering) > 0 {
		return clustering, warnings
	}
	if len(settings.ClusterBy) == 0 && d.hasEarlierClusterBy() {
		return []string{schema.ColKey}, warnings
	}
	// A column that has widened to FLOAT cannot be clustered by.
	clustering = slices.DeleteFunc(slices.Clone(warehouse.ClusteringOf(d.Metadata)), func(name string) bool {
		now, was := warehouse.Column(wanted, name), warehouse.Column(d.Metadata.Schema, name)
		return now == nil || now.Repeated || now.Type != was.Type && !slices.Contains(clusterable, now.Type)
	})
	if len(clustering) == 0 && d.Target.HasKeyColumn && (d.Metadata.Clustering != nil || d.Target.Rows == 0) {
		clustering = []string{schema.ColKey}
	}
	return clustering, warnings
}

// hasEarlierClusterBy reports whether the table is clustered as an earlier value of clusterBy asked.
func (d *Destination) hasEarlierClusterBy() bool {
	return slices.ContainsFunc([][]string{d.stored.Published.ClusterBy, d.stored.Settings.ClusterBy}, func(earlier []string) bool {
		clustering, _ := clusteringOf(earlier, d.Columns)
		clustering = slices.DeleteFunc(clustering, d.isCollated)
		return len(clustering) > 0 && slices.Equal(clustering, warehouse.ClusteringOf(d.Metadata))
	})
}
