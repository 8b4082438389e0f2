package dynamodb_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/source"
	dynamosource "github.com/kindsync/kindsync/internal/bqsync/source/dynamodb"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
	"github.com/kindsync/kindsync/internal/problem"
)

func TestAScanDescribesItsTableOnce(t *testing.T) {
	client, server := scripted(t, "N", dynamotest.OK(`{"Items": [], "LastEvaluatedKey": {"id": {"N": "1E+2"}}}`))
	scan := startScan(t, client, "t", "")
	for range 3 {
		if _, err := scan.Next(t.Context(), 1); err != nil || scan.Done() {
			t.Fatalf("error %v; done: %v", err, scan.Done())
		}
	}
	if calls, want := server.TakeCalls(), (map[string]int{"DescribeTable": 1, "Scan": 3}); !maps.Equal(calls, want) {
		t.Errorf("calls %v, want %v", calls, want)
	}
	// The position is {"format":1,"after":["100"]}.
	if got, want := string(scan.Rest().Cursor), `{"segments":1,"cursor":"eyJmb3JtYXQiOjEsImFmdGVyIjpbIjEwMCJdfQ=="}`; got != want {
		t.Errorf("the stored cursor is %s, want %s", got, want)
	}
}

func TestOnlyAnUnknownTypeIsAPermanentFaultOfAReply(t *testing.T) {
	for reply, permanent := range map[string]bool{
		``:                            false,
		`{"Items": [{"id": {"S": "a"`: false,
		`{"Items": [{"id": {"S": "a"}, "v": {"VECTOR": []}}]}`: true,
	} {
		client, _ := scripted(t, "S", dynamotest.OK(reply))
		scan := startScan(t, client, "t", "")
		_, err := scan.Next(t.Context(), 1)
		_, transient := errors.AsType[*problem.Transient](err)
		if transient == permanent || problem.Is(err, problem.Permanent) != permanent || !strings.Contains(err.Error(), `table "t"`) || scan.Done() {
			t.Errorf("%s: error %v; done: %v", reply, err, scan.Done())
		}
	}
}

func TestAnEmptyDescriptionIsAnError(t *testing.T) {
	for _, reply := range []string{``, `{}`, `{"Table": {}}`} {
		server := dynamotest.Serve(t, func(dynamotest.Call) dynamotest.Reply { return dynamotest.OK(reply) })
		_, _, err := dynamosource.New(server.Client(1)).Describe(t.Context(), "t")
		if _, transient := errors.AsType[*problem.Transient](err); !transient {
			t.Errorf("%q gave the error %v", reply, err)
		}
	}
}

func TestAReplyThatFailsItsChecksumIsReadAgain(t *testing.T) {
	const sent = `{"Items": [{"id": {"S": "sent"}}]}`
	var scans atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.Header.Get("X-Amz-Target"), "DescribeTable") {
			fmt.Fprint(w, description("S", 7, 900))
			return
		}
		w.Header().Set("X-Amz-Crc32", fmt.Sprint(crc32.ChecksumIEEE([]byte(sent))))
		if scans.Add(1) == 1 {
			fmt.Fprint(w, strings.Replace(sent, "sent", "bent", 1))
		} else {
			fmt.Fprint(w, sent)
		}
	}))
	defer server.Close()
	client := dynamosource.New((&dynamotest.Server{URL: server.URL}).Client(2))
	page, err := startScan(t, client, "t", "").Next(t.Context(), 1)
	if err != nil || len(page.Entities) != 1 {
		t.Fatalf("%d entities and the error %v", len(page.Entities), err)
	}
	if got := unmarshal(t, page.Entities[0]).GetEntity().GetProperties()["id"].GetStringValue(); got != "sent" {
		t.Errorf("read %q, want sent", got)
	}
}

func TestSegments(t *testing.T) {
	const workers = 16
	for _, tc := range []struct {
		name         string
		items, bytes int
		cursor       string
		want         int
	}{
		{"a small table", 1500, 2 << 20, `{"segments": 1}`, 2},
		{"many small items", 40_000, 2 << 20, `{"segments": 1}`, 10},
		{"a few large items", 100, 32 << 20, `{"segments": 1}`, 10},
		{"a large table", 1e9, 1e12, `{"segments": 1}`, workers},
		{"an empty table", 0, 0, "", 2},
		{"a table that was filled after its estimate", 0, 0, `{"segments": 1}`, workers},
	} {
		server := dynamotest.Serve(t, func(dynamotest.Call) dynamotest.Reply { return dynamotest.OK(description("S", tc.items, tc.bytes)) })
		reader, err := dynamosource.System{Client: dynamosource.New(server.Client(1)), Tables: []string{"t"}}.Open("", "t")
		if err != nil {
			t.Fatal(err)
		}
		division, err := reader.Split(t.Context(), []source.Part{{Cursor: []byte(tc.cursor)}}, workers)
		if err != nil || len(division.Parts) != tc.want {
			t.Errorf("%s: %d segments and the error %v, want %d", tc.name, len(division.Parts), err, tc.want)
		}
	}
}
