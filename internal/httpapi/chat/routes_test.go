package chat_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/go-chi/chi/v5"
	"github.com/google/go-cmp/cmp"

	"github.com/kindsync/kindsync/internal/httpapi/chat"
	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
)

// An api is the routes behind real HTTP, with each exchange held against the OpenAPI document.
type api struct {
	t         *testing.T
	url       string
	document  *openapi3.T
	described routers.Router
	mounted   chi.Router
	succeeded map[string]bool // by operation ID
}

func serve(t *testing.T, store messaging.Store) *api {
	document, err := openapi3.NewLoader().LoadFromData(chat.OpenAPI)
	if err != nil {
		t.Fatal(err)
	}
	described, err := legacy.NewRouter(document) // it validates the document
	if err != nil {
		t.Fatal(err)
	}
	mounted := chi.NewRouter()
	mounted.Mount("/chats", chat.Routes(store))
	server := httptest.NewServer(mounted)
	t.Cleanup(server.Close)
	return &api{t, server.URL, document, described, mounted, map[string]bool{}}
}

// expect sends a request such as "GET /head?chat=c", and checks the status and that the reply holds each fragment.
func (a *api) expect(line, body string, status int, fragments ...string) (reply string) {
	a.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	build := func() *http.Request {
		request, err := http.NewRequest(method, a.url+"/chats"+target, strings.NewReader(body))
		if err != nil {
			a.t.Fatal(err)
		}
		if body != "" {
			request.Header.Set("Content-Type", "application/json; charset=utf-8")
		}
		return request
	}
	response, err := http.DefaultClient.Do(build())
	if err != nil {
		a.t.Fatal(err)
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(response.Body)
	reply = string(raw)
	if err != nil || response.StatusCode != status || slices.ContainsFunc(fragments, func(f string) bool { return !strings.Contains(reply, f) }) {
		a.t.Errorf("%.200s %.200s: got %d %.1000s (%v), want %d with %q", line, body, response.StatusCode, reply, err, status, fragments)
	}

	sent := &openapi3filter.RequestValidationInput{Request: build()}
	if sent.Route, sent.PathParams, err = a.described.FindRoute(sent.Request); err != nil {
		a.t.Fatalf("%s is not described: %v", line, err)
	}
	if response.StatusCode < http.StatusBadRequest {
		a.succeeded[sent.Route.Operation.OperationID] = true
		if err := openapi3filter.ValidateRequest(a.t.Context(), sent); err != nil {
			a.t.Errorf("%s was accepted against its description: %v", line, err)
		}
		if sent.Route.Operation.Responses.Status(response.StatusCode) == nil {
			a.t.Errorf("%s: status %d is not described", line, response.StatusCode)
		}
	}
	received := &openapi3filter.ResponseValidationInput{RequestValidationInput: sent, Status: response.StatusCode, Header: response.Header}
	if err := openapi3filter.ValidateResponse(a.t.Context(), received.SetBodyBytes(raw)); err != nil {
		a.t.Errorf("%s: the reply breaks its description: %v", line, err)
	}
	return reply
}

// offline serves a real store that fails the test if it gets as far as DynamoDB.
func offline(t *testing.T) *api {
	return serve(t, dynamotest.Serve(t, func(call dynamotest.Call) dynamotest.Reply {
		t.Errorf("the store called %s", call.Operation)
		return dynamotest.Refusal("Unexpected")
	}).Store("", 1))
}

func TestDocumentHasExactlyTheRoutesAndTheirParameters(t *testing.T) {
	a := offline(t)
	var routed, described []string
	err := chi.Walk(a.mounted, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		routed = append(routed, method+" "+strings.TrimSuffix(pattern, "/"))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for pattern, item := range a.document.Paths.Map() {
		for method, operation := range item.Operations() {
			described = append(described, method+" "+pattern)
			var names []string
			for _, parameter := range operation.Parameters {
				if parameter.Value.In == openapi3.ParameterInQuery {
					names = append(names, parameter.Value.Name)
				}
			}
			takes := "takes: " + strings.Join(names, ", ") + "."
			switch {
			case method == http.MethodHead:
				takes = ""
			case len(names) == 0:
				takes = "takes no parameters"
			}
			a.expect(method+" "+strings.NewReplacer("/chats", "", "{id}", "1").Replace(pattern)+"?unknown=1", "", 400, takes)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(routed)), slices.Sorted(slices.Values(described))); diff != "" {
		t.Errorf("operations (-routed +described):\n%s", diff)
	}
}

// Clients turn /chats/messages/.. into /chats/.
func TestATrailingSlashDoesNotDeleteAChat(t *testing.T) {
	reply := httptest.NewRecorder()
	offline(t).mounted.ServeHTTP(reply, httptest.NewRequest(http.MethodDelete, "/chats/?chat=c", nil))
	if reply.Code != http.StatusNotFound {
		t.Errorf("got %d %s", reply.Code, reply.Body)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	a := offline(t)
	const send, batch = "POST /messages?chat=c", "POST /messages/batch?chat=c"
	many := func(element string, n int) string { return strings.Repeat(element+",", n-1) + element }
	for _, tc := range []struct {
		line, body string
		status     int
		cause      string
	}{
		{"GET /messages", "", 400, "parameter chat: it is missing"},
		{"GET /messages?chat=c&limt=5", "", 400, `did you mean \"limit\"`},
		{"GET /messages?chat=c&limit=201", "", 400, "from 0 to 200"},
		{"GET /messages?chat=c&direction=up", "", 400, "ascending, descending"},
		{"GET /messages?chat=%FF", "", 400, "chat ID is not UTF-8"},
		{"GET /messages?chat=" + strings.Repeat("c", 257), "", 413, "limit is 256"},
		{"GET /messages/18446744073709551616?chat=c", "", 400, "not a message ID"},
		{"DELETE /messages/1?chat=c", "", 400, "expectedEventSeq: it is missing"},
		{"PUT /messages/1/reactions?chat=c&user=u&emoji=x&time=2026-01-02T15:04:05+01:00", "", 400, "%2B"},
		{"GET /messages/1/reactors?chat=c&emoji=x&cursor=junk", "", 400, "cursor is unreadable"},
		{"GET /reactions/lookup?chat=c&id=1,2", "", 400, "not a message ID"},
		{send, "", 415, "Content-Type: application/json"},
		{send, `{"clientId": "a", "content": 1} x`, 400, "stops being JSON at byte 33"},
		{send, `null`, 400, "should be a JSON object and is not"},
		{send, "{\"clientId\": \"\xff\", \"content\": 1}", 400, "not UTF-8"},
		{send, `{"clientId": "\ud83d", "content": 1}`, 400, "clientId: it holds half of a UTF-16 surrogate pair"},
		{send, `{"clientID": "a", "content": 1}`, 400, `did you mean \"clientId\"`},
		{send, `{"clientId": "a"}`, 400, "content: it is missing"},
		{send, `{"content": 1}`, 400, "no client ID"},
		{send, `{"clientId": 7, "content": 1}`, 400, "clientId: it has the wrong JSON type"},
		{send, `{"clientId": "a", "content": 1, "time": "noon"}`, 400, "RFC 3339"},
		{send, `{"clientId": "a", "content": "` + strings.Repeat("x", messaging.MaxContentBytes) + `"}`, 413, "the content has"},
		{send, strings.Repeat(" ", 600<<10), 413, "request body is larger"},
		{send, `{"clientId": "a", "content": ` + strings.Repeat("[", 100_000), 400, "stops being JSON"},
		{batch, `{"messages": []}`, 400, "no messages"},
		{batch, `{"messages": [{"clientId": "a", "contents": 1}]}`, 400, `did you mean \"content\"`},
		{batch, `{"messages": [null]}`, 400, "should be a JSON object and is not"},
		{batch, `{"messages": [` + many(`{"clientId": "a", "content": 1}`, 2) + `]}`, 400, "repeated within the batch (message 2 of 2)"},
		{batch, `{"messages": [` + many(`{"content": 1}`, 50) + `]}`, 400, "limit is 49"},
		{"PATCH /messages/1?chat=c", `{"content": 1, "expectedEventSeq": 1.5}`, 400, "not a whole number"},
		{"POST /pointers?chat=c", `{"user": "u", "kind": "seen", "messageId": 1}`, 400, "delivered or read"},
		{"POST /messages/1/boosts?chat=c&user=u&emoji=x", `{"id": "b", "amount": 0}`, 400, "amount is 0"},
		{"POST /messages/1/boosts?chat=c&user=u&emoji=x", `{"id": "b", "amount": -1}`, 400, "not a whole number"},
		{"POST /messages/lookup", `{"refs": [` + many(`{"chat": "c", "id": 1}`, 201) + `]}`, 400, "limit is 200"},
		{"POST /head/lookup", `{"chats": [` + many(`"c"`, 1001) + `]}`, 400, "limit is 1000"},
		{"POST /pointers/lookup", `{"chats": [{"chat": "c", "members": [` + many(`"u"`, 1001) + `]}]}`, 400, "limit is 1000"},
	} {
		a.expect(tc.line, tc.body, tc.status, tc.cause)
	}
}

type failingStore struct {
	messaging.Store
	err error
}

func (s failingStore) Checked() messaging.Store { return s }

func (s failingStore) GetLatestEventSequence(context.Context, string) (uint64, error) {
	return 0, s.err
}

func TestStoreFailuresGetAStatusAndLeakNothing(t *testing.T) {
	for err, status := range map[error]int{
		fmt.Errorf("%w: gave up", messaging.ErrBusy): 503, messaging.ErrBoostIndex: 503, messaging.ErrCorrupt: 500,
	} {
		serve(t, failingStore{err: err}).expect("GET /head?chat=c", "", status, err.Error())
	}
	if reply := serve(t, failingStore{err: io.ErrClosedPipe}).expect("GET /head?chat=c", "", 503); strings.Contains(reply, "pipe") {
		t.Errorf("an unexpected error's text reached the caller: %s", reply)
	}
}
