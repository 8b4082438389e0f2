package table

import "github.com/kindsync/kindsync/internal/bqsync/bqname"

// A Dataset holds the settings that requests for every kind have given.
type Dataset struct {
	Ref      bqname.Ref `json:"ref"` // its table is bqname.EveryTable
	Settings Settings   `json:"settings"`
}

// During returns the dataset's values as the run of a change sees them.
func (d Dataset) During(c Change) Values {
	if !c.ForDataset {
		return d.Settings.Values
	}
	v := d.Settings.during(c)
	v.Namespaces = v.Namespaces.OrDefault()
	return v
}

// Succeed stores the change of a run over every kind.
func (d *Dataset) Succeed(c Change) {
	d.Settings = d.Settings.succeeded(c)
	d.Settings.Namespaces = d.Settings.Namespaces.OrDefault()
}

// Own lists the dataset's settings as Origins would a table's own.
func (d Dataset) Own() (origins []Origin) {
	for _, s := range Registry {
		for _, value := range s.get(d.Settings.Values) {
			origins = append(origins, Origin{Name: s.Name, Value: value})
		}
	}
	return origins
}
