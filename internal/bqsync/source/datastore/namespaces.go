package datastore

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"golang.org/x/sync/errgroup"

	"github.com/kindsync/kindsync/internal/bqsync/source"
)

const (
	namespaceKind = "__namespace__"
	// Datastore takes about as long to list one namespace as to run a query, so a long list is read in parallel pieces.
	namespaceListers  = 48
	namespacesPerCall = 200
)

// SomeNamespaces implements source.Reader.
func (r *Reader) SomeNamespaces(ctx context.Context, limit int) ([]string, error) {
	return r.names(ctx, "", namespaceKind, limit)
}

// Namespaces implements source.Reader.
func (r *Reader) Namespaces(ctx context.Context) ([]string, error) {
	l := &namespaceList{reader: r.at(time.Time{})}
	l.reader.kind = namespaceKind
	l.group, ctx = errgroup.WithContext(ctx)
	l.start(ctx, span{})
	err := l.group.Wait()
	slices.Sort(l.names)
	return l.names, err
}

type namespaceList struct {
	reader  *Reader
	group   *errgroup.Group
	listers atomic.Int64

	mu    sync.Mutex
	names []string
}

func (l *namespaceList) start(ctx context.Context, within span) {
	l.listers.Add(1)
	l.group.Go(func() error {
		defer l.listers.Add(-1)
		return l.list(ctx, within)
	})
}

// list reads a span, and after each page offers the far end of it to idle listers.
func (l *namespaceList) list(ctx context.Context, within span) error {
	for scan := l.reader.scanSpan(within, l.reader.keysQuery()); !scan.done; {
		page, err := scan.next(ctx, namespacesPerCall)
		if err != nil {
			return err
		}
		firstNamed, err := l.add(page.Page)
		if err != nil {
			return err
		}
		idle := namespaceListers - int(l.listers.Load())
		if scan.done || idle <= 0 || len(page.Entities) < namespacesPerCall/2 {
			continue
		}
		// Failing to cut costs only time.
		if cuts, _ := l.reader.extrapolate(ctx, *scan.span, firstNamed, idle+1); len(cuts) > 0 {
			pieces := scan.span.cut(cuts)
			for _, piece := range pieces[1:] {
				l.start(ctx, piece)
			}
			scan = l.reader.scanSpan(pieces[0], l.reader.keysQuery())
		}
	}
	return nil
}

func (l *namespaceList) add(page source.Page) (firstNamed *datastorepb.Key, err error) {
	defer page.Release()
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, entity := range page.Entities {
		key, err := keyAt(entity, resultEntityField, entityKeyField)
		if err != nil {
			return nil, err
		}
		name := lastElement(key).GetName()
		if l.names = append(l.names, name); firstNamed == nil && name != "" {
			firstNamed = key
		}
	}
	return firstNamed, nil
}
