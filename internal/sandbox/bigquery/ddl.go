package bigquery

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

func (s *Server) runDDL(ctx context.Context, p *plan) error {
	s.mu.Lock()
	_, err := s.findDatasetIn(p.target.datasetID, p.job.location)
	s.mu.Unlock()
	if err != nil {
		return err
	}
	switch p.Type {
	case "CREATE_VIEW":
		return s.createViewFromSQL(ctx, p)
	case "DROP_TABLE", "DROP_VIEW":
		err = s.dropTable(p.target, p.Type == "DROP_VIEW")
	case "ALTER_TABLE":
		err = s.alterTable(p)
	default:
		err = s.createFromSQL(ctx, p)
	}
	if p.Lenient && err != nil && slices.Contains([]int{http.StatusNotFound, http.StatusConflict}, asAPIError(err).Code) {
		return nil
	}
	return err
}

func (s *Server) dropTable(id tableID, view bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.findTable(id)
	if err == nil {
		err = t.checkType(view)
	}
	if err == nil {
		s.discard(t)
	}
	return err
}

func (s *Server) createFromSQL(ctx context.Context, p *plan) error {
	meta := &bq.Table{Schema: &bq.TableSchema{Fields: schemaOf(p.Fields...)}}
	if err := checkTable(p.target, meta); err != nil {
		return err
	}
	rows := p.SQL
	if rows == "" {
		rows = emptyRows(p.Fields)
	}
	result, err := s.draftOf(ctx, p.tx, rows)
	if err != nil {
		return err
	}
	defer result.discard()
	defer s.lockStore(p.target)()
	return s.install(result, func() (*table, error) {
		if old, err := s.findTable(p.target); err == nil && p.Replace {
			if err := old.checkType(false); err != nil {
				return nil, err
			}
			if partitioningOf(old.meta) != partitioningOf(meta) || clusteringOf(old.meta) != nil {
				return nil, errInvalid("Cannot replace a table with a different partitioning spec. Instead, DROP the table, and then recreate it.")
			}
			s.discard(old)
		}
		return s.createTable(p.target, meta)
	})
}

func emptyRows(fields []dialect.Field) string {
	return "SELECT " + dialect.Reshape(nil, fields) + " LIMIT 0"
}

func (s *Server) alterTable(p *plan) error {
	defer s.lockStore(p.target)()
	t, before, err := s.lookUp(p.target)
	if err == nil {
		err = t.checkType(false)
	}
	if err != nil {
		return err
	}
	// Load the table before and after the change. Otherwise a dropped column's values could reappear in a later column of the same name.
	if err := s.load(t, before); err != nil {
		return err
	}
	after, err := s.alterSchema(t, p.Alterations)
	if err != nil {
		return err
	}
	return s.ready(t, after)
}

func (s *Server) alterSchema(t *table, alterations []dialect.Alteration) (schemaVersion, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	meta := *t.meta
	meta.Schema = &bq.TableSchema{Fields: cloneFields(meta.Schema.Fields)}
	for _, a := range alterations {
		var err error
		if meta.Schema.Fields, err = alter(meta.Schema.Fields, a); err != nil {
			return schemaVersion{}, err
		}
	}
	if err := cmp.Or(inheritCollation(&meta, t.meta.Schema.Fields), checkTable(t.id, &meta)); err != nil {
		return schemaVersion{}, err
	}
	if err := s.spendUpdate(t); err != nil {
		return schemaVersion{}, err
	}
	s.revise(t, meta)
	return t.current(), nil
}

func alter(fields []*bq.TableFieldSchema, a dialect.Alteration) ([]*bq.TableFieldSchema, error) {
	name := a.Field.Name
	i := fieldIndex(fields, name)
	switch adding := a.Action == "ADD"; {
	case adding == (i >= 0) && a.Lenient:
		return fields, nil
	case adding && i >= 0:
		return nil, errInvalidQuery("Column already exists: %s", name)
	case adding && a.Field.Required:
		return nil, errInvalidQuery("Cannot add required column %s to an existing table", name)
	case adding:
		return append(fields, schemaOf(a.Field)...), nil
	case i < 0:
		return nil, errInvalidQuery("Column not found: %s", name)
	case a.Action == "DROP" && len(fields) == 1:
		return nil, errInvalidQuery("Cannot drop the last column of a table: %s", name)
	case a.Action == "DROP":
		return slices.Delete(fields, i, i+1), nil
	}
	if from := fieldsOf(fields[i : i+1])[0].Type; !dialect.Widens(from.Kind, a.Field.Type.Kind) || from.Kind == dialect.Date {
		return nil, errInvalidQuery("ALTER TABLE ALTER COLUMN SET DATA TYPE requires that the existing column type (%s) is assignable to the new type (%s)", from, a.Field.Type)
	}
	fields[i].Type = restType(a.Field.Type.Kind)
	return fields, nil
}

func cloneFields(fields []*bq.TableFieldSchema) []*bq.TableFieldSchema {
	var clones []*bq.TableFieldSchema
	for _, f := range fields {
		clone := *f
		clone.Fields = cloneFields(f.Fields)
		clones = append(clones, &clone)
	}
	return clones
}
