package admit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/spelling"
)

// The checks in this file refuse a misspelt or unindexed updatedField, which would make every incremental run read the whole kind.

const (
	fieldSample     = 50
	fieldNamespaces = 32
)

// checkUpdatedField checks only a new updatedField, so that a scheduled request that repeats the stored one keeps working.
func (c *checked) checkUpdatedField(ctx context.Context, intended plan.Plan) error {
	request, d, t := c.in.Request, c.in.Dataset, c.in.Table
	given := request.Change().Values
	if request.File != nil {
		given = d.Under(request.File).Own(t)
	}
	if request.Child || !c.in.Traits.Queries || given.UpdatedField == d.Own(t).UpdatedField {
		return nil
	}
	return checkIndexed(ctx, []source.Reader{c.reader}, intended.Scope(), given)
}

// CheckUpdatedField returns a problem if none of the kinds has the dataset's updatedField indexed.
func (g *Gate) CheckUpdatedField(ctx context.Context, d *Dataset, kinds []string) (err error) {
	readers := make([]source.Reader, len(kinds))
	for i, kind := range kinds {
		if readers[i], err = g.Sources[d.Source.System].Open(d.Source.Database, kind); err != nil {
			return err
		}
	}
	if len(readers) == 0 {
		return nil
	}
	return checkIndexed(ctx, readers, d.Plan.Scope(), d.Plan.Settings)
}

// checkIndexed returns a problem if the readers' kinds have entities, but no entity has an indexed property that updatedField names.
func checkIndexed(ctx context.Context, readers []source.Reader, scope table.Namespaces, settings table.Values) error {
	fields := settings.UpdatedFields()
	if len(fields) == 0 || settings.ChoosesField() {
		return nil
	}
	namespaces, err := sample.Resolve(ctx, readers[0], scope)
	if err != nil {
		return err
	}
	indexed := map[string]bool{}
	for _, reader := range readers {
		for _, field := range fields {
			if n, err := sample.CountStamped(ctx, reader, namespaces, field, nil, 1); n > 0 || err != nil {
				return err
			}
		}
		head, err := sample.ReadHead(ctx, reader, source.Whole(namespaces, source.Part{}), fieldSample, fieldNamespaces)
		if err != nil {
			return err
		}
		for _, page := range head.Pages {
			for _, wire := range page.Entities {
				result, err := source.Decode(wire)
				if err != nil {
					return err
				}
				noteProperties(indexed, "", result.GetEntity(), true)
			}
		}
	}
	return unusableField(fields[0], indexed)
}

// noteProperties records the dotted path of each property, and whether any of its values is indexed.
func noteProperties(paths map[string]bool, prefix string, entity *datastorepb.Entity, indexable bool) {
	for name, value := range entity.GetProperties() {
		indexed := indexable && !value.GetExcludeFromIndexes()
		if inner := value.GetEntityValue(); inner != nil {
			noteProperties(paths, prefix+name+".", inner, indexed)
		} else {
			paths[prefix+name] = paths[prefix+name] || indexed
		}
	}
}

func unusableField(field string, indexed map[string]bool) error {
	if len(indexed) == 0 {
		return nil // there are no entities to check it against
	}
	message := fmt.Sprintf("no entity has an indexed property %.200q", field)
	if _, exists := indexed[field]; exists {
		message = fmt.Sprintf("%.200q is not indexed, so Datastore cannot list it", field)
	}
	maps.DeleteFunc(indexed, func(_ string, is bool) bool { return !is })
	message += spelling.Hint(field, slices.Sorted(maps.Keys(indexed)), "indexed property")
	return problem.BadParameter("updatedField", message, table.NameAProperty)
}
