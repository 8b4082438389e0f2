package warehouse

import (
	"fmt"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// unseenRows is the error message of a statement whose guard has failed.
const unseenRows = "BigQuery does not show all the rows that it acknowledged in a staging table"

// A Staged table has rows that tasks appended.
type Staged struct {
	Table
	// Acknowledged is how many distinct keys BigQuery has acknowledged, or how many rows if the table is a listing.
	Acknowledged int64
	IsListing    bool
}

// guard returns a SELECT with that many columns and no rows, which fails its statement if the table shows fewer rows than were
// acknowledged. A missing row would become a delete or a lost change. The check is inside the statement, because a separate query could see
// different rows.
func (s Staged) guard(columns int) string {
	counted := "(SELECT DISTINCT __namespace__, __key__ FROM " + sqltext.Table(s.Ref) + ")"
	if s.IsListing {
		counted = sqltext.Table(s.Ref)
	}
	return fmt.Sprintf("SELECT NULL%s FROM (SELECT COUNT(*) AS n FROM %s) AS _g WHERE IF(_g.n >= %d, FALSE, ERROR('%s'))",
		strings.Repeat(", NULL", columns-1), counted, s.Acknowledged, unseenRows)
}
