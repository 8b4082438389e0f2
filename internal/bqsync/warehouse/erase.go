package warehouse

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// This file writes the SQL that finds and removes every stored row of some entities.

// The roles of an erase's statements.
const (
	MarksErased    Role = "markErased"
	ErasesRows     Role = "eraseRows"
	VoidsChanges   Role = "voidChanges"
	ErasesVersions Role = "eraseVersions"
	ErasesChanges  Role = "eraseChanges"
)

// DigestOfKey computes in Go what keyDigest computes in SQL. key is in __key__ form.
func DigestOfKey(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

// Erased chooses the keys of one namespace that are listed, or that begin with one of the prefixes.
type Erased struct {
	Namespace string   `json:"namespace,omitempty"`
	Keys      []string `json:"keys,omitempty"`
	Prefixes  []string `json:"prefixes,omitempty"`
}

// condition has only constants, so that BigQuery can skip the blocks of other keys.
func (e Erased) condition() string {
	found := []string{"_t.__key__ IN UNNEST(@erased_keys)"}
	for i := range e.Prefixes {
		found = append(found, fmt.Sprintf("STARTS_WITH(_t.__key__, @erased_prefix_%d)", i))
	}
	return "_t.__namespace__ = @erased_namespace AND (" + strings.Join(found, " OR ") + ")"
}

func (e Erased) parameters() []bigquery.QueryParameter {
	if len(e.Keys) == 0 {
		return nil
	}
	list := []bigquery.QueryParameter{{Name: "erased_namespace", Value: e.Namespace}, {Name: "erased_keys", Value: e.Keys}}
	for i, prefix := range e.Prefixes {
		list = append(list, bigquery.QueryParameter{Name: fmt.Sprint("erased_prefix_", i), Value: prefix})
	}
	return list
}

// Holders are a table with its change logs and archives.
type Holders struct {
	Table          Table // the zero Table if there is none to search
	Logs, Archives []Table
}

// Held is a row of Holders.Find. It counts the rows of one key.
type Held struct {
	Key      string `bigquery:"__key__"`
	Rows     int64  `bigquery:"table_rows"` // excluding kept rows
	KeptRows int64  `bigquery:"kept_rows"`
	Versions int64  `bigquery:"archived"`
	Changes  int64  `bigquery:"logged"`
	// Newest is the latest read time among the rows of the table and the logs. OlderChanges counts the log rows from before it.
	Newest       bigquery.NullTimestamp `bigquery:"newest"`
	OlderChanges int64                  `bigquery:"logged_before"`
	// Version is the lower of two versions: that of the table's row, unless it is a kept row, and that of a log row that was read at
	// Newest.
	Version bigquery.NullInt64 `bigquery:"version"`
}

// Find lists up to limit of the chosen keys that have a row anywhere. h must have at least one table.
func (h Holders) Find(chosen Erased, limit int) Job {
	var selects []string
	add := func(t Table, place string) {
		// Somebody may have dropped a column.
		column := func(name, otherwise string) string {
			if Column(t.Columns, name) == nil {
				return otherwise
			}
			return "_t." + name
		}
		selects = append(selects, fmt.Sprintf("SELECT _t.__key__, %s AS place, %s AS read_at, %s AS version FROM %s AS _t WHERE %s",
			place, column(schema.ColTimestamp, noTime), column(schema.ColVersion, "CAST(NULL AS INT64)"), sqltext.Table(t.Ref), chosen.condition()))
	}
	if h.Table.Columns != nil {
		add(h.Table, fmt.Sprintf("IF(%s, %d, %d)", RowSet{Table: h.Table, Kept: true}.condition(), fromKeptRow, fromTable))
	}
	for _, log := range h.Logs {
		add(log, fmt.Sprint(fromLog))
	}
	for _, archive := range h.Archives {
		add(archive, fmt.Sprint(fromArchive))
	}
	return Job{Parameters: Parameters{Erased: chosen}, SQL: fmt.Sprintf(`SELECT _r.__key__,
  COUNTIF(_r.place = %[1]d) AS table_rows, COUNTIF(_r.place = %[2]d) AS kept_rows, COUNTIF(_r.place = %[3]d) AS archived, COUNTIF(_r.place = %[4]d) AS logged,
  MAX(_r.latest) AS newest, COUNTIF(_r.place = %[4]d AND _r.read_at < _r.latest) AS logged_before,
  MIN(IF(_r.place = %[1]d OR _r.place = %[4]d AND _r.read_at = _r.latest, _r.version, NULL)) AS version
FROM (SELECT *, MAX(IF(place = %[3]d, NULL, read_at)) OVER (PARTITION BY __key__) AS latest FROM (%[5]s)) AS _r GROUP BY 1 LIMIT %[6]d`,
		fromTable, fromKeptRow, fromArchive, fromLog, strings.Join(selects, "\nUNION ALL "), limit)}
}

// An Erase describes the statements that erase keys from one table. It is stored in place of the jobs, which would repeat the lists of
// keys.
type Erase struct {
	Chosen   Erased    `json:"chosen"`
	ReadTime time.Time `json:"readTime"`
	// Gone has the digests of the keys that had no entity at ReadTime.
	Gone []string `json:"gone,omitempty"`
	// Spared maps the key digest of each entity that still exists to the read time of its latest row. Only older log rows are erased.
	Spared map[string]time.Time `json:"spared,omitempty"`

	Table    bqname.Ref   `json:"table,omitzero"` // zero if the table has no rows to remove
	Keeps    bool         `json:"keeps,omitempty"`
	Logs     []bqname.Ref `json:"logs,omitempty"` // the last takes new rows
	Archives []bqname.Ref `json:"archives,omitempty"`
}

// Jobs returns the statements in order. None of them makes a view show an older state than it did before.
func (e Erase) Jobs() (jobs []Job) {
	add := func(role Role, p Parameters, sql string) {
		p.Erased = e.Chosen
		jobs = append(jobs, Job{Role: role, Parameters: p, SQL: sql})
	}
	remove := func(table bqname.Ref, also string) string {
		return fmt.Sprintf("DELETE FROM %s AS _t WHERE %s AND (%s)", sqltext.Table(table), e.Chosen.condition(), also)
	}
	hasTable, cutoffs := e.Table != bqname.Ref{}, e.cutoffs()
	if hasTable && len(e.Logs) > 0 && len(e.Gone) > 0 {
		add(MarksErased, Parameters{Digests: e.Gone}, e.markGone())
	}
	if hasTable {
		removed := e.isGone()
		if e.Keeps {
			removed += " OR " + isKept
		}
		add(ErasesRows, Parameters{Digests: e.Gone}, remove(e.Table, removed))
	}
	voids := len(e.Logs) > 0 && len(cutoffs) > 0
	if voids {
		add(VoidsChanges, Parameters{Names: cutoffs}, fmt.Sprintf("INSERT INTO %s (__namespace__, __key__, __timestamp__, __op__) "+
			"SELECT @erased_namespace, SUBSTR(_e, 1, %d), TIMESTAMP_MICROS(CAST(SUBSTR(_e, %d) AS INT64)), %d FROM UNNEST(@names) AS _e",
			e.lastLog(), digestLength, digestLength+1, opErased))
	}
	for _, archive := range e.Archives {
		add(ErasesVersions, Parameters{}, remove(archive, "TRUE"))
	}
	if !voids {
		return jobs
	}
	for _, log := range e.Logs {
		add(ErasesChanges, Parameters{}, fmt.Sprintf("DELETE FROM %s AS _t WHERE %s AND EXISTS(SELECT 1 FROM "+
			"(SELECT __namespace__, __key__, __timestamp__ FROM %s WHERE __op__ = %d) AS _s "+
			"WHERE _s.__namespace__ = _t.__namespace__ AND _s.__key__ = %s AND _s.__timestamp__ >= _t.__timestamp__)",
			sqltext.Table(log), e.Chosen.condition(), e.lastLog(), opErased, keyDigest("_t.__key__")))
	}
	return jobs
}

const digestLength = 2 * sha256.Size

func (e Erase) lastLog() string { return sqltext.Table(e.Logs[len(e.Logs)-1]) }

func (e Erase) isGone() string {
	if len(e.Gone) == 0 {
		return "FALSE"
	}
	return keyDigest("_t.__key__") + " IN UNNEST(@digests)"
}

// cutoffs returns each key's digest, followed by the time in microseconds up to which its log rows are void.
func (e Erase) cutoffs() (all []string) {
	for _, digest := range e.Gone {
		all = append(all, fmt.Sprint(digest, e.ReadTime.UnixMicro()))
	}
	for digest, newest := range e.Spared {
		all = append(all, fmt.Sprint(digest, newest.UnixMicro()-1))
	}
	slices.Sort(all)
	return all
}

// markGone logs a delete for each row that the table is about to lose. Without that row, an older one in a log would show.
func (e Erase) markGone() string {
	return fmt.Sprintf("INSERT INTO %s (__namespace__, __key__, __timestamp__, __op__) SELECT DISTINCT _t.__namespace__, _t.__key__, %s, %d FROM %s AS _t WHERE %s AND %s",
		e.lastLog(), timestampSQL(e.ReadTime), rowenc.OpDelete, sqltext.Table(e.Table), e.Chosen.condition(), e.isGone())
}
