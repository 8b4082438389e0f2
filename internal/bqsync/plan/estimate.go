package plan

import (
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

const (
	listingRowBytes = 60
	// keyColumnBytes is the approximate size of a row's key, version and time columns, which are all that a run over chosen keys compares.
	keyColumnBytes = 64

	// HeadEntities is how many entities the Plan phase reads and copies itself, as its sample. A smaller kind needs no other task.
	HeadEntities = 900
	// ScatteredEntities is how many more it samples from across the kind, because the first entities are the oldest.
	ScatteredEntities = 100
	// At most one entity in rereadShare is expected to need a column that the sample missed. Such entities are read twice.
	rereadShare = 20
	// Where only the run itself can count the changes, one entity in uncountedShare is assumed to have changed.
	uncountedShare = 50
	// fixedReads are the reads that every run spends on getting a read time and listing a few namespaces.
	fixedReads = 5
)

// ListingReads returns how many reads Datastore bills for listing that many entities.
func (p Plan) ListingReads(entities int64) int64 {
	pages := entities/source.KeysPerPage + 1
	switch p.Choice {
	case ByKeys:
		return pages
	case ByStamps:
		return 2 * pages
	case ByVersions:
		return entities
	}
	return 0
}

// A Measure is the size of what a plan covers.
type Measure struct {
	Entities, EntityBytes int64
	TableRows, TableBytes int64
	Namespaces, Workers   int64
	// NeedsColumns means that a sample has a property for which the table has no column.
	NeedsColumns bool
	// Unstamped counts the entities that are not in the index of updatedField.
	Unstamped int64
	// Restamped counts the entities whose updatedField is later than the last sync. It is nil unless updatedField is a timestamp.
	Restamped *int64
}

// EdgeReads is an upper bound on the reads that splitting a scan into ranges costs: the scatter keys, and an empty page at the end of each
// range.
func (m Measure) EdgeReads() int64 {
	const entitiesPerRange = 1000 // or more
	if m.Entities <= HeadEntities {
		return m.Namespaces
	}
	return 2*m.Namespaces + 2*min(m.Workers*m.Namespaces, m.Entities/entitiesPerRange+1)
}

// Usage returns what the run is expected to use, and the assumptions behind that. It overestimates reads, so that the figure can serve as
// maxReads.
func (p Plan) Usage(m Measure, t table.Table) (used price.Usage, assumptions []string) {
	copied := m.Entities
	if _, compares := p.Listed(); compares {
		copied, assumptions = p.expectedChanges(m, t)
	}
	if used = p.usage(m, copied); !p.Publishes {
		return used, nil
	}
	if unsampled := m.Entities - HeadEntities; p.Choice == Scan && unsampled > 0 {
		used.BilledReads += unsampled / rereadShare
		assumptions = append(assumptions, fmt.Sprintf("Up to one entity in %d needs a column that a sample misses, and is read twice.", rereadShare))
	}
	return used, assumptions
}

// usage returns what the run uses if it copies that many entities.
func (p Plan) usage(m Measure, copied int64) (used price.Usage) {
	query := func(read ...int64) {
		for _, bytes := range read {
			used.BigQueryBytes += max(price.LeastBytesBilled, bytes)
		}
	}
	used.BilledReads = fixedReads + m.Namespaces/100
	compared := m.TableBytes
	if !p.DeletesUnread() {
		compared = min(m.TableBytes, m.TableRows*keyColumnBytes)
	}
	if p.Choice == Scan || p.Choice == ByVersions {
		used.BilledReads += m.Entities/source.EntitiesPerCountRead + m.Namespaces + m.EdgeReads()
	}
	if _, compares := p.Listed(); compares {
		if used.BilledReads += p.ListingReads(m.Entities); p.Choice != ByVersions {
			// Each namespace and each range ends in a page that is not full.
			used.BilledReads += p.ListingReads(m.Entities)/10 + 2*p.ListingReads(0)*m.Namespaces
		}
		used.StagedBytes = m.Entities * listingRowBytes
		query(used.StagedBytes, compared)
	}
	if p.LooksForMisses() && m.TableRows > 0 {
		query(m.Entities*keyColumnBytes, m.TableRows*keyColumnBytes)
	}
	if !p.Publishes {
		return used
	}
	if p.Choice == Scan && m.Entities > HeadEntities {
		used.BilledReads += ScatteredEntities
	}
	if used.BilledReads += copied; m.NeedsColumns && !p.DeletesUnread() {
		used.BilledReads += copied // a run over chosen keys takes no sample, so it reads such entities twice
	}
	used.StagedBytes += copied * m.EntityBytes
	// A MERGE is billed for the columns that it reads, and for the whole table besides.
	query(copied*m.EntityBytes, compared+m.TableBytes)
	if p.Settings.History > 0 && m.TableRows > 0 {
		query(copied*keyColumnBytes, m.TableBytes) // to archive the rows that it replaces
	}
	return used
}

// expectedChanges returns how many keys a comparison is expected to choose.
func (p Plan) expectedChanges(m Measure, t table.Table) (keys int64, assumptions []string) {
	var last, gone int64
	if i := slices.IndexFunc(t.Recent, func(r table.Summary) bool { return r.Mode == string(p.Mode) && r.State == "done" }); i >= 0 {
		last = t.Recent[i].EntitiesRead
	}
	if p.Scope().Covers(t.Settings.Namespaces) {
		gone = max(0, m.TableRows-m.Entities)
	}
	written := max(last, m.Entities-m.TableRows)
	if m.Restamped == nil {
		written += m.Unstamped + m.Entities/uncountedShare
		assumptions = []string{fmt.Sprintf("Only the run can count what has changed. The estimate assumes as many changes as in the last run of this mode, or the growth of the kind if that is more, "+
			"plus one entity in %d.", uncountedShare)}
	} else {
		// Rows that somebody deleted from the table have old stamps, so they are added. Each new entity can also hide a deleted one from
		// the count.
		written, gone = max(written, *m.Restamped+m.Unstamped)+max(0, t.Published.Rows-m.TableRows), gone+*m.Restamped
		assumptions = []string{"Every changed entity is assumed to have an updatedField later than the last sync."}
	}
	return min(written, m.Entities) + min(gone, m.TableRows), assumptions
}
