package shipper

import (
	"io"
	"time"
)

// Config describes the exporter that a Shipper feeds.
type Config struct {
	Name   string // the exporter, as failure reports name it: "BigQuery"
	Prefix string // starts each failure report: "kindsync: "
	What   string // the items, in the plural: "rows"

	// ErrOut gets a line when an export fails, at most once a minute. Nil reports nothing.
	ErrOut io.Writer

	// Close, if set, is called once, after the last batch.
	Close func() error
}

// Options bound a Shipper's batches, memory and retries. A zero field takes its default.
type Options struct {
	Size     int           // items in a batch; default 512
	Interval time.Duration // how long a batch waits to fill; default 1 s
	Queue    int           // items that may wait behind the batch being exported; default 16384

	MaxRetries int           // further tries of a failed batch; default 5, or -1 for none
	Timeout    time.Duration // for each try; default 15 s

	// Bytes bounds a batch, and QueueBytes all that is held, the batch being
	// exported included. Both count the sizes given to Send. Zero is no bound.
	Bytes      int
	QueueBytes int

	// Eager sends whatever has gathered as soon as the exporter is free. Batches
	// then grow with the load, and a lone item never waits for Interval.
	Eager bool
}

// WithDefaults returns o with its unset fields filled in.
func (o Options) WithDefaults() Options {
	if o.Size <= 0 {
		o.Size = 512
	}
	if o.Interval <= 0 {
		o.Interval = time.Second
	}
	if o.Queue <= 0 {
		o.Queue = 16384
	}
	if o.MaxRetries == 0 {
		o.MaxRetries = 5
	}
	if o.Timeout <= 0 {
		o.Timeout = 15 * time.Second
	}
	return o
}
