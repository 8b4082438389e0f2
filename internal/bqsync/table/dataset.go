package table

import (
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

// A Dataset holds the settings that all tables of a BigQuery dataset share. They come from kind=* requests, or
// from the dataset's settings file.
type Dataset struct {
	Ref      bqname.Ref `json:"ref"` // its table is bqname.EveryTable
	Settings Settings   `json:"settings"`
	File     *File      `json:"file,omitempty"`

	// Database is the Datastore database that the last kind=* run read.
	Database string `json:"database,omitempty"`
	// SomeKinds means that the settings were left by a released file without allKinds, and that no kind=* run has
	// succeeded since. New kinds get no table in that case.
	SomeKinds bool `json:"someKinds,omitempty"`
	// Searched is when the sweep last looked for new kinds.
	Searched time.Time `json:"searched,omitzero"`
}

// During returns the dataset's settings with a request's change applied, as that request's run sees them.
func (d Dataset) During(c Change) Values {
	if d = d.Under(c.File); !c.ForDataset {
		return d.Values()
	}
	v := d.Settings.during(c)
	if d.File != nil {
		v = d.Values().with(c.Values, func(s Setting) bool { return s.Restriction || c.Passing })
	}
	v.Namespaces = v.Namespaces.OrDefault()
	return v
}

// Succeed stores the change of a kind=* run that has succeeded.
func (d *Dataset) Succeed(c Change, database string) {
	d.Database, d.SomeKinds = database, false
	d.Settings = d.Settings.succeeded(c)
	d.Settings.Namespaces = d.Settings.Namespaces.OrDefault()
}

// TakesEveryKind reports whether new kinds should get tables automatically, and from which database.
func (d Dataset) TakesEveryKind() (database string, takes bool) {
	if d.File != nil {
		return d.File.Database, d.File.AllKinds
	}
	return d.Database, !d.SomeKinds && !d.Settings.Namespaces.IsEmpty()
}

// Origins lists the dataset's settings as if they were a table's own.
func (d Dataset) Origins() (origins []Origin) {
	for _, s := range Registry {
		for _, value := range s.get(d.Values()) {
			origins = append(origins, Origin{Name: s.Name, Value: value})
		}
	}
	return origins
}
