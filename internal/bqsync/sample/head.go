package sample

import (
	"context"

	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/parallel"
)

const (
	headBytes   = 8 << 20
	headsAtOnce = 4
)

// A Head holds the first entities of some parts. Rest is the unread remainder of those parts.
type Head struct {
	Pages []source.Page
	Rest  []source.Part
}

// Size returns the number of entities in the head, and their size in bytes.
func (h *Head) Size() (entities, bytes int) {
	for _, page := range h.Pages {
		entities += len(page.Entities)
		for _, entity := range page.Entities {
			bytes += len(entity)
		}
	}
	return entities, bytes
}

// ReadHead reads about limit entities, from no more than maxParts of the parts.
func ReadHead(ctx context.Context, reader source.Reader, parts []source.Part, limit, maxParts int) (*Head, error) {
	all := new(Head)
	for visited := 0; len(parts) > 0 && visited < maxParts; visited += headsAtOnce {
		entities, bytes := all.Size()
		if entities >= limit || bytes >= headBytes {
			break
		}
		some := parts[:min(len(parts), headsAtOnce)]
		parts = parts[len(some):]
		heads := make([]Head, len(some))
		err := parallel.Each(ctx, some, func(ctx context.Context, i int, part source.Part) error {
			return heads[i].read(ctx, reader, part, max(1, (limit-entities)/len(some)), (headBytes-bytes)/len(some))
		})
		if err != nil {
			return nil, err
		}
		for _, h := range heads {
			all.Pages, all.Rest = append(all.Pages, h.Pages...), append(all.Rest, h.Rest...)
		}
	}
	all.Rest = append(all.Rest, parts...)
	return all, nil
}

func (h *Head) read(ctx context.Context, reader source.Reader, part source.Part, maxEntities, maxBytes int) error {
	scan, err := reader.Read(part)
	if err != nil {
		return err
	}
	for !scan.Done() {
		entities, bytes := h.Size()
		if entities >= maxEntities || bytes > maxBytes {
			h.Rest = []source.Part{scan.Rest()}
			break
		}
		page, err := scan.Next(ctx, maxEntities-entities)
		if err != nil {
			return err
		}
		h.Pages = append(h.Pages, page)
	}
	return nil
}
