package bigquery

import "context"

// A draft is a job's rows, in a relation that no table has yet.
type draft struct {
	database *database
	relation string // empty once the draft has become a table that had no relation before
}

// draftOf runs a DuckDB query and ends its transaction. The draft must be discarded, even once it is installed.
func (s *Server) draftOf(ctx context.Context, tx *transaction, query string) (*draft, error) {
	d := &draft{s.database, s.unique("t")}
	if err := tx.createAs(ctx, d.relation, query); err != nil {
		return nil, err
	}
	return d, tx.commit()
}

func (d *draft) discard() {
	if d.relation != "" {
		d.database.drop(d.relation)
	}
}

// replace gives the draft the rows of a query, which may read it.
func (d *draft) replace(ctx context.Context, query string) error {
	return d.database.createAs(ctx, d.relation, query)
}

// install makes a draft a table's whole content. commit runs under s.mu and returns
// the table, with its new schema in place. The caller holds the table's store.
func (s *Server) install(d *draft, commit func() (*table, error)) error {
	s.mu.Lock()
	t, err := commit()
	if err == nil {
		d.relation, t.relation = t.relation, d.relation
		if t.stored == nil {
			d.relation = ""
		}
		t.stored, t.damage = new(t.current()), nil
		t.replaced(nil)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.measure(t)
}
