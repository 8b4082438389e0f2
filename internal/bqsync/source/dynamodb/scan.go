package dynamodb

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/kindsync/kindsync/internal/bqsync/buffers"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/source/dynamodb/itemjson"
	"github.com/kindsync/kindsync/internal/messaging/awsclient"
	"github.com/kindsync/kindsync/internal/problem"
)

// pageBytes is the size of items at which DynamoDB ends a page.
const pageBytes = 1 << 20

// A cursor is what a source.Part's Cursor holds for DynamoDB.
type cursor struct {
	Segment  int    `json:"segment,omitempty"`
	Segments int    `json:"segments,omitempty"`
	Next     []byte `json:"cursor,omitempty"` // a position, or nothing at the start of the segment
}

func (c cursor) part(content source.Content) source.Part {
	encoded, _ := json.Marshal(c) // it holds only numbers and bytes
	return source.Part{Content: content, Cursor: encoded}
}

// A position holds the names in the last key that a page reached.
type position struct {
	Format int      `json:"format"`
	After  []string `json:"after"`
}

const positionFormat = 1

type scan struct {
	reader  reader
	content source.Content
	at      cursor
	done    bool
	// schema is kept from one page to the next. If the table is re-created with other keys, DynamoDB refuses the position.
	schema *keySchema
}

func (r reader) Read(part source.Part) (source.Scan, error) {
	s := &scan{reader: r, content: part.Content, at: cursor{Segments: 1}}
	if len(part.Cursor) == 0 {
		return s, nil
	}
	return s, json.Unmarshal(part.Cursor, &s.at)
}

func (s *scan) Done() bool { return s.done }

func (s *scan) Rest() source.Part { return s.at.part(s.content) }

var converters = sync.Pool{New: func() any { return new(itemjson.Converter) }}

// Next ignores the limit, since DynamoDB bills by the size read and ends a page at pageBytes.
func (s *scan) Next(ctx context.Context, _ int) (source.Page, error) {
	input, err := s.input(ctx)
	if err != nil {
		return source.Page{}, err
	}
	var reply []byte
	_, err = s.reader.Client.client.Scan(ctx, input, withRawReply(func(body []byte) bool { reply = body; return false }))
	if awsclient.ErrorCode(err) == "ValidationException" && input.ExclusiveStartKey != nil {
		return source.Page{}, s.lostPosition()
	}
	if err != nil {
		return source.Page{}, explain(err, s.reader.table)
	}
	defer buffers.Pool.Put(&reply)
	converter := converters.Get().(*itemjson.Converter)
	entities, lastKey, err := converter.Page(s.schema.conversion(), reply)
	if err == nil {
		err = s.advance(lastKey)
	}
	if err != nil {
		return source.Page{}, explainReply(err, s.reader.table)
	}
	return source.Page{Entities: entities, Recycle: func() { converters.Put(converter) }}, nil
}

func (s *scan) input(ctx context.Context) (*dynamodb.ScanInput, error) {
	if s.schema == nil {
		schema, err := s.reader.Client.keySchema(ctx, s.reader.table)
		if err != nil {
			return nil, err
		}
		s.schema = &schema
	}
	input := &dynamodb.ScanInput{
		TableName: &s.reader.table, ConsistentRead: new(true),
		Segment: new(int32(s.at.Segment)), TotalSegments: new(int32(s.at.Segments)),
	}
	if s.content == source.Keys { // that costs the same capacity, but transfers less
		input.ProjectionExpression, input.ExpressionAttributeNames = s.schema.projection()
	}
	if len(s.at.Next) == 0 {
		return input, nil
	}
	var p position
	if json.Unmarshal(s.at.Next, &p) == nil && p.Format == positionFormat {
		input.ExclusiveStartKey = s.schema.itemKey(p.After)
	}
	if input.ExclusiveStartKey == nil {
		return nil, s.lostPosition()
	}
	return input, nil
}

func (s *scan) lostPosition() error {
	return problem.New(problem.Conflict,
		fmt.Sprintf("the saved position does not fit the keys of DynamoDB table %q, which may have been re-created", s.reader.table), "Start a new run.")
}

// advance moves past a page, given the JSON of its LastEvaluatedKey.
func (s *scan) advance(lastKey []byte) (err error) {
	var key item
	if lastKey != nil {
		if key, err = attributevalue.UnmarshalMapJSON(lastKey); err != nil {
			return err
		}
	}
	if s.at.Next, s.done = nil, len(key) == 0; !s.done {
		s.at.Next, err = json.Marshal(position{Format: positionFormat, After: s.schema.names(key)})
	}
	return err
}
