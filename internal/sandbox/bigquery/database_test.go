package bigquery

import "testing"

// holding returns a database whose relation t has the rows of a query.
func holding(t *testing.T, query string) *database {
	t.Helper()
	d, err := openDatabase()
	if err == nil {
		err = d.createAs(t.Context(), "t", query)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.close() }) // the test may have closed it
	return d
}

func wantNumber(t *testing.T, s session, query string, want int64) {
	t.Helper()
	if got, err := s.numbers(t.Context(), 1, query); err != nil || got[0] != want {
		t.Errorf("%s = %v, %v, want %d", query, got, err, want)
	}
}

func TestDatabasesShareNoRelationsAndFreeTheirOwn(t *testing.T) {
	first, second := holding(t, "SELECT 1 AS n"), holding(t, "SELECT 2 AS n")
	wantNumber(t, first.session, "SELECT n FROM t", 1)
	countFirst := "SELECT count(*) FROM duckdb_tables() WHERE schema_name = '" + first.schema + "'"
	wantNumber(t, second.session, countFirst, 1)
	if err := first.close(); err != nil {
		t.Fatal(err)
	}
	wantNumber(t, second.session, countFirst, 0)
	wantNumber(t, second.session, "SELECT n FROM t", 2)
}

func TestATransactionTakesItsSnapshotWhenItBegins(t *testing.T) {
	d := holding(t, "SELECT 1 AS n")
	tx, err := d.begin()
	if err != nil {
		t.Fatal(err)
	}
	defer tx.end()
	if err := d.exec(t.Context(), "INSERT INTO t VALUES (2)"); err != nil {
		t.Fatal(err)
	}
	wantNumber(t, tx.session, "SELECT count(*) FROM t", 1)
	wantNumber(t, d.session, "SELECT count(*) FROM t", 2)
}
