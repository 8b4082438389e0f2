package plan

import (
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

const listingRowBytes = 60

// ListingReads returns what it bills to list that many entities for a comparison.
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
type Measure struct{ Entities, EntityBytes, TableBytes int64 }

// Usage returns what the run is expected to use, and what that assumes.
func (p Plan) Usage(m Measure, t table.Table) (used price.Usage, assumptions []string) {
	query := func(read ...int64) {
		for _, bytes := range read {
			used.BigQueryBytes += max(price.LeastBytesBilled, bytes)
		}
	}
	copied := m.Entities
	if _, compares := p.Listed(); compares {
		used.BilledReads, used.StagedBytes = p.ListingReads(m.Entities), m.Entities*listingRowBytes
		query(used.StagedBytes, min(m.TableBytes, used.StagedBytes))
		copied = p.expectedChanges(m.Entities, t)
		if p.Publishes {
			assumptions = []string{"As many entities differ as in the last such run, or as the kind has grown by; each more is one more read."}
		}
	}
	if p.Publishes {
		used.BilledReads += copied
		used.StagedBytes += copied * m.EntityBytes
		query(copied*m.EntityBytes, m.TableBytes)
	}
	return used, assumptions
}

func (p Plan) expectedChanges(entities int64, t table.Table) int64 {
	changes := max(0, entities-t.Published.Rows)
	if i := slices.IndexFunc(t.Recent, func(r table.Summary) bool { return r.Mode == string(p.Mode) && r.State == "done" }); i >= 0 {
		changes = max(changes, t.Recent[i].EntitiesRead)
	}
	return min(changes, entities)
}
