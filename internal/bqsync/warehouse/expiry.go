package warehouse

import (
	"time"

	"cloud.google.com/go/bigquery"
	bigqueryapi "google.golang.org/api/bigquery/v2"
)

// Expiries chooses among the two ways in which BigQuery deletes a table's rows by itself.
type Expiries struct{ Table, Partitions bool }

// PartitionLifetime returns how long a table keeps a partition, or 0 for ever.
func PartitionLifetime(table *bigquery.TableMetadata) time.Duration {
	if table.TimePartitioning == nil {
		return 0
	}
	return table.TimePartitioning.Expiration
}

// InheritedExpiries returns the expiries that a table appears to have from its dataset's defaults.
func InheritedExpiries(table *bigquery.TableMetadata, dataset *bigquery.DatasetMetadata) Expiries {
	lifetime := table.ExpirationTime.Sub(table.CreationTime)
	// The default may have changed since the table was created. An expiry that a user chose is very unlikely to be an exact number of
	// minutes after the creation time.
	fromADefault := lifetime == dataset.DefaultTableExpiration || lifetime%time.Minute == 0
	return Expiries{
		Table:      !table.ExpirationTime.IsZero() && fromADefault,
		Partitions: PartitionLifetime(table) != 0 && PartitionLifetime(table) == dataset.DefaultPartitionExpiration,
	}
}

// removal returns the patch that takes the chosen expiries off a table.
func (e Expiries) removal(table *bigquery.TableMetadata) *bigqueryapi.Table {
	update := new(bigqueryapi.Table)
	if e.Table {
		update.NullFields = []string{"ExpirationTime"}
	}
	if e.Partitions {
		update.TimePartitioning = restPartitioning(table.TimePartitioning)
		update.TimePartitioning.ExpirationMs, update.TimePartitioning.NullFields = 0, []string{"ExpirationMs"}
	}
	return update
}
