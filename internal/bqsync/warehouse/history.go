package warehouse

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// This file writes the SQL of history. Versions come from the table, from the change logs, and from the archives, which hold the rows that
// runs have replaced. A version is identified by its key and the time from which it was valid.

// The places where a version can be found. If it is in several, the first in this list is used, so archiving a row changes nothing in the
// view until the original is gone.
const (
	fromKeptRow = iota
	fromTable
	fromLog
	fromArchive
)

// A History lists the tables that hold a table's versions.
type History struct {
	Table    Mapped // the zero value if there is no table
	Archives []Mapped
	Logs     Logs
}

// ArchiveSchema returns the columns of an archive of rows that have the given ones.
func ArchiveSchema(columns bigquery.Schema) bigquery.Schema {
	return append(slices.Clip(columns), &bigquery.FieldSchema{Name: schema.ColValidTo, Type: bigquery.TimestampFieldType})
}

// validFrom is when Datastore wrote the row's entity. For a source without update times, it is when the row was read.
func validFrom(row string) string {
	return fmt.Sprintf("IFNULL(%s.__updated__, %[1]s.__timestamp__)", row)
}

const noTime = "CAST(NULL AS TIMESTAMP)"

// unarchived selects the rows of the table and the logs, with the given columns, __valid_to__ and __op__. __round__ says which place each
// row is from.
func (h History) unarchived(columns bigquery.Schema, ofTable, ofLogs string) (selects []string) {
	if t := h.Table; Column(t.Columns, schema.ColKey) != nil {
		deleted := noTime
		if t.keepsDeleted() {
			deleted = "_t.__deleted__"
		}
		selects = append(selects, fmt.Sprintf("SELECT %s, %s AS __valid_to__, %d AS __op__, IF(%[2]s IS NULL, %[4]d, %d) AS __round__ FROM %s AS _t WHERE NOT %s AND %s",
			t.as("_t", columns), deleted, rowenc.OpRow, fromTable, fromKeptRow, sqltext.Table(t.Ref), isKeyless, ofTable))
	}
	if len(h.Logs.Tables) > 0 {
		selects = append(selects, fmt.Sprintf("SELECT _t.* EXCEPT (__op__), %s AS __valid_to__, _t.__op__, %d AS __round__ FROM (%s) AS _t WHERE %s",
			noTime, fromLog, h.Logs.rows(columns), ofLogs))
	}
	return selects
}

// versions removes duplicates from rows, and ends each version where its key's next row or delete marker begins.
func versions(rows string) string {
	const next = "LEAD(__valid_from__) OVER (PARTITION BY __namespace__, __key__ ORDER BY __valid_from__)"
	// A kept row is marked with its run's read time. If a log saw the delete earlier, the archive has that earlier time, which is
	// preferred.
	const version = "PARTITION BY __namespace__, __key__, __valid_from__"
	archived := fmt.Sprintf("MAX(IF(__round__ = %d, __valid_to__, NULL)) OVER (%s)", fromArchive, version)
	end := fmt.Sprintf("IF(__round__ = %d AND %s < __valid_to__, %[2]s, __valid_to__)", fromKeptRow, archived)
	return fmt.Sprintf(`SELECT * FROM (
  SELECT * EXCEPT (__valid_to__), COALESCE(LEAST(__valid_to__, %s), __valid_to__, %[1]s) AS __valid_to__ FROM (
    SELECT * FROM (SELECT * EXCEPT (__valid_to__), %s AS __valid_to__ FROM (SELECT _t.*, %s AS __valid_from__ FROM (%s) AS _t)) WHERE TRUE
    QUALIFY ROW_NUMBER() OVER (%s ORDER BY __round__, __valid_to__ DESC) = 1))
WHERE __op__ = %d AND IFNULL(__valid_to__ > __valid_from__, TRUE)`, next, end, validFrom("_t"), rows, version, rowenc.OpRow)
}

// unexpired selects the versions that are current or ended within keep. If keep is zero, it selects all.
func (h History) unexpired(columns bigquery.Schema, keep time.Duration) string {
	selects := h.unarchived(columns, "TRUE", "TRUE")
	for _, archive := range h.Archives {
		selects = append(selects, fmt.Sprintf("SELECT %s, _t.__valid_to__, %d AS __op__, %d AS __round__ FROM %s AS _t",
			archive.as("_t", columns), rowenc.OpRow, fromArchive, sqltext.Table(archive.Ref)))
	}
	sql := versions(strings.Join(selects, "\nUNION ALL "))
	if keep > 0 {
		sql += fmt.Sprintf(" AND IFNULL(__valid_to__ > TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL %d MICROSECOND), TRUE)", keep.Microseconds())
	}
	return sql
}

// View returns the query of the history view.
func (h History) View(columns bigquery.Schema, keep time.Duration) string {
	return fmt.Sprintf("SELECT * EXCEPT (__op__, __round__) FROM (%s)", h.unexpired(columns, keep))
}

// Closed returns the past versions, which exist only in history.
func (h History) Closed(columns bigquery.Schema, keep time.Duration) RowSet {
	return RowSet{
		Table: Table{Columns: ArchiveSchema(columns)},
		query: fmt.Sprintf("%s AND __valid_to__ IS NOT NULL AND __round__ != %d", h.unexpired(columns, keep), fromKeptRow),
	}
}

// ArchiveTable returns a statement that copies to the last archive the table's rows that a merge is about to replace.
// byContent is for a source that does not say when it wrote an entity.
func (h History) ArchiveTable(m Merge, byContent bool) Job {
	return h.archive(m, h.Archives[len(h.Archives)-1], byContent, "!=")
}

// ArchiveLogs returns statements that copy the logs' rows that a merge replaces, each to an archive that has a place for its values.
func (h History) ArchiveLogs(m Merge) (jobs []Job) {
	for i, archive := range h.Archives {
		some := h.Logs
		some.onlyMarkers = func(log Mapped) bool { return h.ArchiveOf(log) != i }
		if slices.ContainsFunc(some.Tables, func(log Mapped) bool { return !some.onlyMarkers(log) }) {
			jobs = append(jobs, History{Logs: some}.archive(m, archive, false, "="))
		}
	}
	return jobs
}

// ArchiveOf returns the index of the newest archive that has all of a log's columns, or else of the last.
// After a change of type, a log with the old columns still takes rows for a while.
func (h History) ArchiveOf(log Mapped) int {
	for i, archive := range slices.Backward(h.Archives) {
		if len(Lost(log.Map.Table(), archive.Columns)) == 0 {
			return i
		}
	}
	return len(h.Archives) - 1
}

// archive copies the replaced versions of the logs if operator is "=", and those of the table if it is "!=". The remaining rows only
// determine when those versions ended.
func (h History) archive(m Merge, archive Mapped, byContent bool, operator string) Job {
	columns := slices.DeleteFunc(slices.Clone(archive.Columns), func(f *bigquery.FieldSchema) bool { return f.Name == schema.ColValidTo })
	staged := append(slices.Clip(keyColumns), &bigquery.FieldSchema{Name: schema.ColUpdated, Type: bigquery.TimestampFieldType})
	changed := validFrom("_s") + " != " + validFrom("_t")
	if byContent {
		staged = slices.DeleteFunc(slices.Clone(m.Staged[len(m.Staged)-1].Columns), func(f *bigquery.FieldSchema) bool { return f.Name == schema.ColOp })
		compared := slices.DeleteFunc(slices.Clone(staged), func(f *bigquery.FieldSchema) bool { return f.Name == schema.ColTimestamp })
		changed = fmt.Sprintf("(_t.__round__ = %d OR TO_JSON_STRING(STRUCT(%s)) != TO_JSON_STRING(STRUCT(%s)))",
			fromKeptRow, convertFields("_t", columns, compared, 0), convertFields("_s", staged, compared, 0))
	}
	gone := m.isGone()
	if m.KeepDeleted {
		gone = fmt.Sprintf("(%s) AND _t.__round__ != %d", gone, fromKeptRow)
	}
	end := fmt.Sprintf("IF(%s > %s, %[1]s, IFNULL(_s.__timestamp__, %[3]s))", validFrom("_s"), validFrom("_t"), timestampSQL(m.ReadTime))
	replaced := fmt.Sprintf("SELECT _t.* EXCEPT (__valid_to__), IFNULL(_t.__valid_to__, %s) AS __valid_to__ FROM (%s) AS _t\nLEFT JOIN (%s) AS _s ON %s WHERE _s.__op__ = %d AND %s OR %s",
		end, strings.Join(h.unarchived(columns, m.Keys.condition("_t"), "_t.__timestamp__ <= "+timestampSQL(m.ReadTime)), "\nUNION ALL "),
		m.latest(staged), sameKey, rowenc.OpRow, changed, gone)
	chosen := fmt.Sprintf("%s AND __round__ %s %d", versions(replaced), operator, fromLog)
	return Job{Parameters: m.parameters(), SQL: fmt.Sprintf("INSERT INTO %s (%s, __valid_to__)\nSELECT * EXCEPT (__op__, __round__, __valid_from__) FROM (%s)",
		sqltext.Table(archive.Ref), nameList(columns), chosen)}
}

// Remove returns a statement that deletes the rows of an archive that a search finds.
func Remove(archive Table, s Search) Job {
	found, parameters := s.condition(archive.Columns)
	return Job{Parameters: parameters, SQL: fmt.Sprintf("DELETE FROM %s AS _t WHERE %s", sqltext.Table(archive.Ref), found)}
}

// Clear returns a statement that takes the chosen values out of an archive.
func (c Clearing) Clear(archive Table) Job {
	inside := c.byColumn()
	return Job{Parameters: Parameters{Digests: c.Digests}, SQL: fmt.Sprintf("UPDATE %s AS _t SET %s WHERE %s", sqltext.Table(archive.Ref),
		sqltext.List(c.topLevel(archive.Columns), func(f *bigquery.FieldSchema) string {
			return sqltext.Field("_t", f.Name) + " = " + inside[strings.ToLower(f.Name)].apply(sqltext.Field("_t", f.Name), f, 0)
		}), c.holds(archive.Columns))}
}
