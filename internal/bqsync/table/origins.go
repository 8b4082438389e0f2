package table

import (
	"slices"
	"strconv"
)

// Where a value comes from.
const (
	FromDataset = "dataset"
	FromTable   = "table"
	// FromMaxDeletes marks a maxLiveDeletes that is not set, and is taken from the maxDeletes of the file or of
	// the last whole sync.
	FromMaxDeletes = "maxDeletes"
	// FromAuto is the repairEvery that updatedField=auto implies.
	FromAuto = Auto
)

// An Origin is one value of a table's effective settings, and where it comes from.
type Origin struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	From  string `json:"from"`
	// Drift marks a restriction that a request has added, and that the dataset's file lacks.
	Drift bool `json:"drift,omitempty"`
}

// Origins lists a table's effective settings.
func Origins(d Dataset, t Table) (origins []Origin) {
	applied, ofDataset, own, drifts := Apply(d, t, Change{}), d.Values(), d.Own(t), d.Drifts(t)
	effective, ownNamespaces := d.Scheduled(t, applied), !own.Namespaces.IsEmpty()
	if d.File == nil {
		effective.Namespaces, ownNamespaces = t.Settings.Namespaces, t.OwnNamespaces
	}
	for _, s := range Registry {
		for _, value := range s.get(effective) {
			inherited := slices.Contains(s.get(ofDataset), value)
			from := FromTable
			switch {
			case s.Level == DatasetOnly:
				continue
			case s.Name == namespaceName:
				inherited = inherited && !ownNamespaces
			case !s.Restriction && !s.addsUp:
				inherited = len(s.get(own)) == 0
			}
			if len(s.get(applied)) == 0 {
				from = FromAuto
			} else if inherited {
				from = FromDataset
			}
			drift := slices.ContainsFunc(drifts, func(d Drift) bool { return d.Setting == s.Name && d.Value == value })
			origins = append(origins, Origin{Name: s.Name, Value: value, From: from, Drift: drift})
		}
	}
	if limit := t.Flushing.Limit(effective); limit != nil && effective.MaxLiveDeletes == nil {
		origins = append(origins, Origin{Name: maxLiveDeletesName, Value: strconv.FormatInt(*limit, 10), From: FromMaxDeletes})
	}
	return origins
}
