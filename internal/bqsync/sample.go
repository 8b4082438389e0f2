package bqsync

import (
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// The first entities are the oldest, so a sample adds scattered ones.
	scatteredSample = 100
	schemaSample    = 2000
	headBytes       = 8 << 20
	headsAtOnce     = 4
)

// A head is the first entities of some spans, and what is left of them.
type head struct {
	pages []source.Page
	rest  []source.Span
}

func (h *head) size() (entities, bytes int) {
	for _, page := range h.pages {
		entities += len(page.Entities)
		for _, entity := range page.Entities {
			bytes += len(entity)
		}
	}
	return entities, bytes
}

// readHead reads about limit entities, from no more than maxSpans of the spans.
func readHead(ctx context.Context, reader *source.Reader, spans []source.Span, limit, maxSpans int) (*head, error) {
	all := new(head)
	for visited := 0; len(spans) > 0 && visited < maxSpans; visited += headsAtOnce {
		entities, bytes := all.size()
		if entities >= limit || bytes >= headBytes {
			break
		}
		some := spans[:min(len(spans), headsAtOnce)]
		spans = spans[len(some):]
		heads := make([]head, len(some))
		err := eachAtOnce(ctx, some, func(ctx context.Context, i int, span source.Span) error {
			return heads[i].read(ctx, reader, span, max(1, (limit-entities)/len(some)), (headBytes-bytes)/len(some))
		})
		if err != nil {
			return nil, err
		}
		for _, h := range heads {
			all.pages, all.rest = append(all.pages, h.pages...), append(all.rest, h.rest...)
		}
	}
	all.rest = append(all.rest, spans...)
	return all, nil
}

func (h *head) read(ctx context.Context, reader *source.Reader, span source.Span, maxEntities, maxBytes int) error {
	for scan := reader.ScanEntities(span); !scan.Done(); {
		entities, bytes := h.size()
		if entities >= maxEntities || bytes > maxBytes {
			span.After = scan.After()
			h.rest = []source.Span{span}
			break
		}
		page, err := scan.Next(ctx, maxEntities-entities)
		if err != nil {
			return err
		}
		h.pages = append(h.pages, page)
	}
	return nil
}

func observe(profile *schema.Profile, pages ...source.Page) error {
	for _, page := range pages {
		for _, entity := range page.Entities {
			if err := profile.Observe(entity); err != nil {
				return unreadableEntity(err)
			}
		}
	}
	return nil
}

func unreadableEntity(err error) error {
	return problem.New(problem.Permanent, fmt.Sprintf("the source sent an entity that cannot be read: %v", err),
		"The table is unchanged. Run again, and report it if it recurs.")
}

// observeScattered adds some of the keys' entities to a profile, fewer if those in h are large.
func observeScattered(ctx context.Context, reader *source.Reader, profile *schema.Profile, keys []*datastorepb.Key, h *head) error {
	entities, bytes := h.size()
	wanted := min(scatteredSample, headBytes/(1+bytes/max(1, entities)))
	for page, err := range reader.Lookup(ctx, source.Evenly(keys, wanted+1)) {
		if err == nil {
			err = observe(profile, page)
		}
		if err != nil {
			return err
		}
		page.Release()
	}
	return nil
}

func spansOf(namespaces []string) []source.Span {
	spans := make([]source.Span, len(namespaces))
	for i, namespace := range namespaces {
		spans[i].Namespace = namespace
	}
	return spans
}

// sampleKind profiles about limit of a kind's first entities and some scattered ones. It reports whether that was all.
func sampleKind(ctx context.Context, reader *source.Reader, namespaces []string, profile *schema.Profile, limit int) (whole bool, err error) {
	const maxNamespaces = 400
	h, err := readHead(ctx, reader, spansOf(namespaces), limit, maxNamespaces)
	if err != nil {
		return false, err
	}
	if err := observe(profile, h.pages...); err != nil || len(h.rest) == 0 {
		return true, err
	}
	keys, err := reader.Scatter(ctx, h.rest[0].Namespace, scatteredSample)
	if err != nil {
		return false, err
	}
	return false, observeScattered(ctx, reader, profile, h.rest[0].Inside(keys), h)
}

// SchemaForKind infers the columns that a kind needs beyond those of base, which may be nil.
//
// Datastore's statistics name every property, but are stale or absent and do
// not tell arrays or embedded entities. So a sample gives the types, and the
// statistics add the properties that it missed.
func SchemaForKind(ctx context.Context, reader *source.Reader, scope runstate.Namespaces, base *schema.Schema, rules *schema.Rules) (*schema.Schema, error) {
	namespaces, err := resolve(ctx, reader, scope)
	if err != nil {
		return nil, err
	}
	profile := schema.NewProfile(rules)
	var whole bool
	var statistics []source.Statistic
	err = together(
		func() (err error) {
			whole, err = sampleKind(ctx, reader, namespaces, profile, schemaSample)
			return err
		},
		func() (err error) { statistics, err = reader.PropertyStatistics(ctx, onlyNamespace(scope)); return err },
	)
	if err != nil {
		return nil, err
	}
	if !whole {
		// The commonest type of each property comes first.
		slices.SortStableFunc(statistics, func(a, b source.Statistic) int { return int(b.Count - a.Count) })
		for _, statistic := range statistics {
			profile.Hint(statistic.Property, statistic.PropertyType)
		}
	}
	return schema.Extend(base, profile, rules), nil
}

// onlyNamespace returns the scope's one namespace, or nil if it has several.
func onlyNamespace(scope runstate.Namespaces) *string {
	if len(scope.Names) != 1 {
		return nil
	}
	return &scope.Names[0]
}

// infer is SchemaForKind for any source, within the instance's memory bound.
func (s *Service) infer(ctx context.Context, of runstate.Source, scope runstate.Namespaces, base *schema.Schema, rules *schema.Rules) (*schema.Schema, error) {
	release, err := s.takeSlot(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if of.System != runstate.DynamoDB {
		return SchemaForKind(ctx, s.reader(of), scope, base, rules)
	}
	entities, _, err := s.backends.DynamoDB.Scan(ctx, of.Kind, 0, 1, nil)
	if err != nil {
		return nil, err
	}
	profile := schema.NewProfile(rules)
	if err := observe(profile, source.Page{Entities: entities}); err != nil {
		return nil, err
	}
	return schema.Extend(base, profile, rules), nil
}
