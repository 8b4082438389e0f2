// Package itemserver serves fixed tables through DynamoDB's DescribeTable and Scan, on loopback. The tests' stand-in, moto, takes
// minutes to scan a table of the benchmark's size.
package itemserver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/bench/workload"
)

// pageBytes is the size of items at which DynamoDB ends a page.
const pageBytes = 1 << 20

// An Item is one item, ready to send.
type Item struct {
	id   int64
	json []byte
	// Bytes is the size that DynamoDB would count.
	Bytes int
}

// NewItem encodes an item whose workload.ItemKey is id.
func NewItem(id int64, attributes map[string]types.AttributeValue) (Item, error) {
	encoded, err := attributevalue.MarshalMapJSON(attributes)
	return Item{id, encoded, sizeOfMembers(attributes)}, err
}

func sizeOfMembers(attributes map[string]types.AttributeValue) (size int) {
	for name, value := range attributes {
		size += len(name) + sizeOf(value)
	}
	return size
}

// sizeOf follows the rules of DynamoDB's developer guide.
func sizeOf(value types.AttributeValue) (size int) {
	const container = 3
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return len(v.Value)
	case *types.AttributeValueMemberB:
		return len(v.Value)
	case *types.AttributeValueMemberN:
		return len(v.Value)/2 + 1
	case *types.AttributeValueMemberM:
		return container + len(v.Value) + sizeOfMembers(v.Value)
	case *types.AttributeValueMemberL:
		for _, element := range v.Value {
			size += 1 + sizeOf(element)
		}
		return container + size
	}
	return 1
}

type table struct {
	items []Item // by ID
	bytes int
}

// A Server holds tables whose one key is the number workload.ItemKey.
type Server struct {
	*httptest.Server

	mu      sync.Mutex
	tables  map[string]table
	latency time.Duration
}

// Start returns a Server with no tables. It has to be closed.
func Start() *Server {
	s := &Server{tables: map[string]table{}}
	s.Server = httptest.NewServer(s)
	return s
}

// AddTable creates a table, and takes over items.
func (s *Server) AddTable(name string, items []Item) {
	slices.SortFunc(items, func(a, b Item) int { return cmp.Compare(a.id, b.id) })
	t := table{items: items}
	for _, item := range items {
		t.bytes += item.Bytes
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[name] = t
}

// Tables returns the names of the tables.
func (s *Server) Tables() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.tables))
}

// SetLatency delays every call.
func (s *Server) SetLatency(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latency = d
}

// A request has the parameters that the Server knows. It refuses any other, so that none is ignored.
type request struct {
	TableName              string
	ConsistentRead         bool
	Segment, TotalSegments int
	ExclusiveStartKey      map[string]struct {
		N int64 `json:",string"`
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	body, err := s.answer(r)
	if err != nil {
		status, body = http.StatusBadRequest, fmt.Appendf(nil, `{"__type":"ValidationException","message":%q}`, err)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	w.Header().Set("X-Amz-Crc32", fmt.Sprint(crc32.ChecksumIEEE(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has gone reports that itself
}

func (s *Server) answer(r *http.Request) ([]byte, error) {
	q, decoder := request{TotalSegments: 1}, json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&q); err != nil {
		return nil, err
	}
	s.mu.Lock()
	t, exists := s.tables[q.TableName]
	latency := s.latency
	s.mu.Unlock()
	time.Sleep(latency)
	switch _, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); {
	case !exists:
		return nil, errors.New("no such table")
	case operation == "DescribeTable":
		return fmt.Appendf(nil, `{"Table":{"ItemCount":%d,"TableSizeBytes":%d,"KeySchema":[{"AttributeName":%q,"KeyType":"HASH"}],`+
			`"AttributeDefinitions":[{"AttributeName":%[3]q,"AttributeType":"N"}]}}`, len(t.items), t.bytes, workload.ItemKey), nil
	case operation == "Scan" && 0 <= q.Segment && q.Segment < q.TotalSegments:
		return t.page(q), nil
	}
	return nil, errors.New("the benchmark's server does not offer this call")
}

func (t table) page(q request) []byte {
	items := t.items[q.Segment*len(t.items)/q.TotalSegments : (q.Segment+1)*len(t.items)/q.TotalSegments]
	if after, given := q.ExclusiveStartKey[workload.ItemKey]; given {
		next, _ := slices.BinarySearchFunc(items, after.N+1, func(item Item, id int64) int { return cmp.Compare(item.id, id) })
		items = items[next:]
	}
	var encoded [][]byte
	var end string
	for size := 0; len(encoded) < len(items) && end == ""; {
		item := items[len(encoded)]
		if encoded, size = append(encoded, item.json), size+item.Bytes; size >= pageBytes {
			end = fmt.Sprintf(`"LastEvaluatedKey":{%q:{"N":"%d"}},`, workload.ItemKey, item.id)
		}
	}
	return fmt.Appendf(nil, `{"Count":%d,"Items":[%s],%s"ScannedCount":%[1]d}`, len(encoded), bytes.Join(encoded, []byte{','}), end)
}
