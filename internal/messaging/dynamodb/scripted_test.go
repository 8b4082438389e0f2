package dynamodb_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
	"github.com/kindsync/kindsync/internal/problem"
)

// slowTables plays what no emulator does: tables that take time to appear and
// to become ACTIVE, and TTL that another provisioner turns on first.
type slowTables struct {
	ttl []string // the statuses that DescribeTimeToLive gives in turn

	mu        sync.Mutex
	created   map[string]map[string]json.RawMessage
	described map[string]int
	all       sync.WaitGroup
}

func (s *slowTables) handle(call dynamotest.Call) dynamotest.Reply {
	var request map[string]json.RawMessage
	if json.Unmarshal(call.Body, &request) != nil {
		return dynamotest.Refusal("SerializationException")
	}
	if call.Operation == "CreateTable" {
		s.all.Done()
		s.all.Wait() // passes only if the six are created in parallel
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch name := string(request["TableName"]); call.Operation {
	case "CreateTable":
		s.created[name] = request
		return dynamotest.OK(`{}`)
	case "DescribeTable":
		if s.described[name]++; s.described[name] == 1 {
			return dynamotest.Refusal("ResourceNotFoundException")
		}
		s.created[name]["TableStatus"] = []byte(`"ACTIVE"`)
		if s.described[name] == 2 {
			s.created[name]["TableStatus"] = []byte(`"CREATING"`)
		}
		table, _ := json.Marshal(s.created[name])
		return dynamotest.OK(fmt.Sprintf(`{"Table": %s}`, table))
	case "DescribeTimeToLive":
		status := s.ttl[0]
		s.ttl = s.ttl[1:]
		return dynamotest.OK(fmt.Sprintf(`{"TimeToLiveDescription": {"TimeToLiveStatus": %q, "AttributeName": "expires_at"}}`, status))
	}
	return dynamotest.Refusal("ValidationException")
}

func TestCreateTablesWaitsForActiveAndChecksTTL(t *testing.T) {
	for _, tc := range []struct {
		name     string
		ttl      []string
		requests int
		fails    bool
	}{
		{"TTL is turning on", []string{"ENABLING"}, 0, false},
		{"another provisioner wins", []string{"DISABLED", "ENABLING"}, 1, false},
		{"TTL is refused", []string{"DISABLING", "DISABLING"}, 1, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			tables := &slowTables{ttl: tc.ttl, created: map[string]map[string]json.RawMessage{}, described: map[string]int{}}
			tables.all.Add(6)
			server := dynamotest.Serve(t, tables.handle)
			if err := server.CreateTables(t.Context(), ""); (err != nil) != tc.fails {
				t.Errorf("error %v, want failure to be %t", err, tc.fails)
			}
			if calls := server.TakeCalls(); calls["DescribeTable"] != 6*3 || calls["UpdateTimeToLive"] != tc.requests {
				t.Errorf("calls %v, want each table described until ACTIVE, 3 times, and %d requests for TTL", calls, tc.requests)
			}
		})
	}
}

func TestFailuresAreExplained(t *testing.T) {
	for _, tc := range []struct {
		name   string
		reply  dynamotest.Reply
		remedy string
	}{
		{"missing table", dynamotest.Refusal("ResourceNotFoundException"), "Run chat-tables"},
		{"no permission", dynamotest.Refusal("AccessDeniedException"), "DynamoDB actions"},
		{"wrong key", dynamotest.Refusal("UnrecognizedClientException"), "AWS credentials"},
		{"row from a newer version", dynamotest.OK(`{"Item": {"pk": {"S": "p"}, "format": {"N": "2"}}}`), "newer version"},
	} {
		store := dynamotest.Serve(t, func(dynamotest.Call) dynamotest.Reply { return tc.reply }).Store("", 1)
		_, err := store.GetMessage(t.Context(), messaging.Ref{Chat: "c", ID: 1})
		if p := problem.From(err); p == nil || !strings.Contains(p.Remedy, tc.remedy) {
			t.Errorf("%s: error %#v, want a remedy with %q", tc.name, err, tc.remedy)
		}
	}
}

func TestWritesGiveUpAfterTheirAttempts(t *testing.T) {
	ref := messaging.Ref{Chat: "c", ID: 1}
	for attempts, write := range map[int]func(messaging.Store) error{
		32: func(s messaging.Store) error {
			return errorOf2(s.PutMessage(t.Context(), "c", messaging.Draft{ClientID: "a", Content: []byte("1")}))
		},
		16: func(s messaging.Store) error {
			return errorOf3(s.AddBoost(t.Context(), ref, "u", "x", messaging.Boost{ID: "b", Amount: 1}))
		},
	} {
		t.Run(fmt.Sprint(attempts), func(t *testing.T) {
			t.Parallel()
			server := dynamotest.Serve(t, func(call dynamotest.Call) dynamotest.Reply {
				if call.Operation == "TransactWriteItems" {
					return dynamotest.Cancellation(4, 1, "TransactionConflict")
				}
				if call.Operation == "BatchGetItem" {
					return dynamotest.OK(`{"Responses": {"messages": []}, "UnprocessedKeys": {}}`)
				}
				return dynamotest.OK(`{}`)
			})
			err := write(server.Store("", 1))
			if got := server.TakeCalls()["TransactWriteItems"]; !errors.Is(err, messaging.ErrBusy) || got != attempts {
				t.Errorf("error %v after %d attempts, want ErrBusy after %d", err, got, attempts)
			}
		})
	}
}
