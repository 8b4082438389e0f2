package table

import (
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/price"
)

// Spending is what a table's runs have cost in one calendar month, in UTC.
type Spending struct {
	// Since is the end of the first run that is counted.
	Since   time.Time `json:"since"`
	Dollars float64   `json:"dollars"`
	// ExportDollars is what export and load would have cost instead: one export for each day on which a run
	// brought the table up to date. Exported is a time on the last of those days.
	ExportDollars float64   `json:"exportDollars"`
	Exported      time.Time `json:"exported,omitzero"`
}

// In returns the spending of the month that a moment is in.
func (s Spending) In(now time.Time) Spending {
	const month = "2006-01"
	if s.Since.UTC().Format(month) != now.UTC().Format(month) {
		return Spending{}
	}
	return s
}

// Plus returns the spending of two tables together.
func (s Spending) Plus(other Spending) Spending {
	if s.Since.IsZero() || !other.Since.IsZero() && other.Since.Before(s.Since) {
		s.Since = other.Since
	}
	s.Dollars, s.ExportDollars = price.Round(s.Dollars+other.Dollars), price.Round(s.ExportDollars+other.ExportDollars)
	return s
}

func (s *Spending) add(dollars float64, at time.Time) {
	if s.In(at).Since.IsZero() && at.After(s.Since) {
		*s = Spending{Since: at}
	}
	s.Dollars = price.Round(s.Dollars + dollars)
}

// addExport adds the price of exporting that many entities, at most once a day. Loading an export is free.
func (s *Spending) addExport(entities int64, at time.Time) {
	if at.Truncate(day).After(s.Exported) {
		s.ExportDollars, s.Exported = price.Round(s.ExportDollars+price.Usage{BilledReads: entities}.Dollars()), at
	}
}
