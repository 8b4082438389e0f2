package datastore

import (
	"context"
	"encoding/json"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// A cursor is what a source.Part's Cursor holds for Datastore.
type cursor struct {
	After string   `json:"after,omitempty"` // the last key read in key order
	Then  []string `json:"then,omitempty"`  // further namespaces, each whole

	// For Stamps: the marshalled values that bound them, and Datastore's own cursor.
	Low   []byte `json:"low,omitempty"`
	High  []byte `json:"high,omitempty"`
	Query []byte `json:"cursor,omitempty"`
}

// A place is a source.Part with its cursor and keys decoded.
type place struct {
	part source.Part
	cursor
	span span
}

func placeOf(part source.Part) (p place, err error) {
	p.part = part
	if len(part.Cursor) > 0 {
		err = json.Unmarshal(part.Cursor, &p.cursor)
	}
	parse := func(text string) (key *datastorepb.Key) {
		if text != "" && err == nil {
			key, err = keypath.ParseText(text, part.Namespace)
		}
		return key
	}
	p.span = span{Namespace: part.Namespace, Start: parse(part.Start), End: parse(part.End), After: parse(p.After)}
	return p, err
}

// over returns a place that reads the same content as p from another span.
func (p place) over(s span) place {
	return place{part: source.Part{Content: p.part.Content, Stamp: p.part.Stamp}, span: s}
}

func (p place) encode() source.Part {
	part := p.part
	part.Namespace, part.Start, part.End = p.span.Namespace, keyText(p.span.Start), keyText(p.span.End)
	p.After = keyText(p.span.After)
	part.Cursor, _ = json.Marshal(p.cursor) // it holds only strings and bytes
	return part
}

func keyText(key *datastorepb.Key) string {
	if key == nil {
		return ""
	}
	return keypath.Text(key)
}

// A partScan reads a part, one namespace after another.
type partScan struct {
	reader *Reader
	at     place
	query  *scan
}

// Read implements source.Reader.
func (r *Reader) Read(part source.Part) (source.Scan, error) {
	at, err := placeOf(part)
	if err != nil {
		return nil, err
	}
	s := &partScan{reader: r}
	return s, s.open(at)
}

func (s *partScan) open(at place) error {
	r := s.reader
	switch s.at = at; at.part.Content {
	case source.Entities:
		s.query = r.scanSpan(at.span, r.kindQuery())
	case source.Keys:
		s.query = r.scanSpan(at.span, r.keysQuery())
	case source.Stamps:
		var bounds [2]*datastorepb.Value
		for i, wire := range [][]byte{at.Low, at.High} {
			if wire == nil {
				continue
			}
			bounds[i] = new(datastorepb.Value)
			if err := proto.Unmarshal(wire, bounds[i]); err != nil {
				return err
			}
		}
		s.query = r.scanProperty(at.span.Namespace, at.part.Stamp, bounds[0], bounds[1], at.Query)
	}
	return nil
}

func (s *partScan) Next(ctx context.Context, limit int) (source.Page, error) {
	if s.at.part.Content != source.Entities {
		limit = max(limit, source.KeysPerPage) // a shorter page is billed the same
	}
	page, err := s.query.next(ctx, limit)
	switch {
	case err != nil:
	case s.query.done && len(s.at.Then) > 0:
		following := s.at.over(span{Namespace: s.at.Then[0]})
		following.Then = s.at.Then[1:]
		err = s.open(following)
	case s.query.span != nil:
		s.at.span.After = s.query.span.After
	default:
		s.at.Query = s.query.query.StartCursor
	}
	return page.Page, err
}

func (s *partScan) Done() bool { return s.query.done }

func (s *partScan) Rest() source.Part { return s.at.encode() }
