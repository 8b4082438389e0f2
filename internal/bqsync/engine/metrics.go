package engine

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

// metrics count what this instance did. A run counts on the instance that ends it.
type metrics struct {
	runs, rows, tasks                    *prometheus.CounterVec
	entities, billedReads, bigQueryBytes prometheus.Counter
	duration                             *prometheus.HistogramVec
}

func newMetrics(registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)
	options := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Namespace: "kindsync", Name: name, Help: help}
	}
	return &metrics{
		runs:          factory.NewCounterVec(options("runs_total", "Runs that have ended."), []string{"mode", "state"}),
		rows:          factory.NewCounterVec(options("rows_total", "Rows changed in destination tables."), []string{"change"}),
		tasks:         factory.NewCounterVec(options("tasks_total", "Tasks handled."), []string{"result"}),
		entities:      factory.NewCounter(options("entities_read_total", "Entities read by runs.")),
		billedReads:   factory.NewCounter(options("billed_reads_total", "Datastore reads billed to runs.")),
		bigQueryBytes: factory.NewCounter(options("bigquery_billed_bytes_total", "BigQuery bytes billed to runs.")),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Namespace: "kindsync", Name: "run_duration_seconds", Help: "Time from a run's start to its end.",
			Buckets: prometheus.ExponentialBuckets(1, 3, 10),
		}, []string{"mode"}),
	}
}

func (m *metrics) ended(run *runstate.Run) {
	m.runs.WithLabelValues(string(run.Plan.Mode), string(run.State)).Inc()
	if run.IsParent() {
		return // its children have been counted
	}
	m.duration.WithLabelValues(string(run.Plan.Mode)).Observe(run.Duration().Seconds())
	m.entities.Add(float64(run.Counts.EntitiesRead))
	m.billedReads.Add(float64(run.Counts.BilledReads))
	m.bigQueryBytes.Add(float64(run.Counts.BigQueryBytes))
	m.rows.WithLabelValues("inserted").Add(float64(run.Changes.Inserted))
	m.rows.WithLabelValues("updated").Add(float64(run.Changes.Updated))
	m.rows.WithLabelValues("deleted").Add(float64(run.Changes.Deleted))
}
