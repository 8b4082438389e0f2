package httpapi_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/go-chi/chi/v5"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/configure"
	"github.com/kindsync/kindsync/internal/bqsync/erase"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi"
	"github.com/kindsync/kindsync/internal/httpapi/auth"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/dynamodb"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

// servedDocument returns the router's /openapi.yaml, which must be valid.
func servedDocument(t *testing.T, router http.Handler) *openapi3.T {
	t.Helper()
	request, reply := httptest.NewRequest(http.MethodGet, "http://127.0.0.1/openapi.yaml", nil), httptest.NewRecorder()
	request.RemoteAddr = "127.0.0.1:1"
	router.ServeHTTP(reply, request)
	document, err := openapi3.NewLoader().LoadFromData(reply.Body.Bytes())
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatalf("status %d: %v", reply.Code, err)
	}
	return document
}

// routerAlone has every route, and no backend behind any.
func routerAlone(t *testing.T, chats messaging.Store) chi.Router {
	guard, err := auth.New(auth.Options{NoAuth: true})
	if err != nil {
		t.Fatal(err)
	}
	return (&httpapi.Server{Guard: guard, Metrics: http.NotFoundHandler(), Chats: chats}).Router()
}

// documentedRoutes returns the operations by "METHOD /path".
func documentedRoutes(document *openapi3.T) map[string]*routers.Route {
	routes := map[string]*routers.Route{}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			routes[method+" "+path] = &routers.Route{Spec: document, Path: path, PathItem: item, Method: method, Operation: operation}
		}
	}
	return routes
}

func wantDocumented(t *testing.T, what string, documented, actual []string) {
	t.Helper()
	if diff := cmp.Diff(documented, actual, cmpopts.SortSlices(strings.Compare), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-documented +actual):\n%s", what, diff)
	}
}

func TestOpenAPIHasEveryRoute(t *testing.T) {
	for name, chats := range map[string]messaging.Store{"without chats": nil, "with chats": dynamodb.NewInDynamoDB(nil, "", "", "", "", "", "")} {
		router, served := routerAlone(t, chats), map[string]bool{}
		err := chi.Walk(router, func(method, path string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
			if strings.HasPrefix(path, "/admin") {
				method, path = http.MethodGet, "/admin"
			}
			if path == "/chats/" { // the root of a mounted router
				path = "/chats"
			}
			served[method+" "+path] = true
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		documented := documentedRoutes(servedDocument(t, router))
		wantDocumented(t, "routes "+name, slices.Collect(maps.Keys(documented)), slices.Collect(maps.Keys(served)))
	}
}

func TestOpenAPIHasEveryParameter(t *testing.T) {
	e := sandboxtest.Start(t, sandboxtest.Options{})
	document := servedDocument(t, e.Apps[0].Router)
	known := map[string][]string{}
	for _, route := range []syncparams.Route{syncparams.SyncKind, syncparams.SyncEntity, syncparams.Verify, syncparams.Compare, syncparams.CreateTable, syncparams.Schema} {
		known[route.Path] = route.Names
	}
	for name, route := range documentedRoutes(document) {
		var documented []string
		for _, p := range slices.Concat(route.PathItem.Parameters, route.Operation.Parameters) {
			if p.Value.Description == "" {
				t.Errorf("%s: parameter %s has no description", name, p.Value.Name)
			}
			if p.Value.In == openapi3.ParameterInQuery {
				documented = append(documented, p.Value.Name)
			}
		}
		taken := known[route.Path]
		if taken == nil && route.Path != "/admin" {
			// A route lists its parameters when it refuses another.
			_, list, _ := strings.Cut(string(e.Do(route.Method, route.Path+"?unheardOf=1", "").Body), "This route takes: ")
			list, _, _ = strings.Cut(list, ".")
			taken = strings.Fields(strings.ReplaceAll(list, ",", ""))
		}
		wantDocumented(t, name, documented, taken)
	}

	var resettable []string
	for _, name := range document.Components.Parameters["reset"].Value.Schema.Value.Items.Value.Enum {
		resettable = append(resettable, fmt.Sprint(name))
	}
	wantDocumented(t, "values of reset", resettable, table.SettingNames())
}

// Real replies leave out empty fields, so those are checked against the types.
func TestOpenAPIHasEveryField(t *testing.T) {
	schemas := servedDocument(t, routerAlone(t, nil)).Components.Schemas
	for name, reply := range map[string]reflect.Type{
		"Run":          reflect.TypeFor[bqsync.RunView](),
		"Range":        reflect.TypeFor[bqsync.RangeView](),
		"Estimate":     reflect.TypeFor[admit.Estimate](),
		"Advice":       reflect.TypeFor[plan.Advice](),
		"FileReport":   reflect.TypeFor[configure.Report](),
		"FileChange":   reflect.TypeFor[configure.Change](),
		"TablePlan":    reflect.TypeFor[configure.TablePlan](),
		"Drift":        reflect.TypeFor[table.Drift](),
		"Swept":        reflect.TypeFor[bqsync.Swept](),
		"TableStatus":  reflect.TypeFor[table.Status](),
		"ChildRun":     reflect.TypeFor[runstate.ChildRun](),
		"Erasure":      reflect.TypeFor[erase.Report](),
		"ErasedTable":  reflect.TypeFor[erase.TableReport](),
		"Remainder":    reflect.TypeFor[erase.Remainder](),
		"ErasePreview": reflect.TypeFor[erase.Preview](),
		"Overflow":     reflect.TypeFor[rowenc.Count](),
		"Tally":        reflect.TypeFor[table.Tally](),
		"Spending":     reflect.TypeFor[table.Spending](),
		"Check":        reflect.TypeFor[preflight.Check](),
		"Problem":      reflect.TypeFor[problem.Error](),
	} {
		var fields []string
		for _, field := range reflect.VisibleFields(reply) {
			if tag, _, _ := strings.Cut(field.Tag.Get("json"), ","); tag != "" && tag != "-" {
				fields = append(fields, tag)
			}
		}
		wantDocumented(t, "fields of "+name, slices.Collect(maps.Keys(schemas[name].Value.Properties)), fields)
	}
}

// A replyChecker is a transport that holds each reply against the document.
type replyChecker struct {
	t      *testing.T
	next   http.RoundTripper
	router chi.Router
	routes map[string]*routers.Route
	unseen map[string]*routers.Route
}

func (c replyChecker) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	reply.Body = io.NopCloser(bytes.NewReader(body))

	name := request.Method + " " + c.router.Find(chi.NewRouteContext(), request.Method, request.URL.Path)
	route := c.routes[name]
	if route == nil {
		return nil, fmt.Errorf("%s is not documented", name)
	}
	delete(c.unseen, name)
	if route.Operation.Responses.Status(reply.StatusCode) == nil {
		c.t.Errorf("%s: status %d is not documented: %s", name, reply.StatusCode, body)
	}
	input := &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 reply.StatusCode,
		Header:                 reply.Header,
	}
	if err := openapi3filter.ValidateResponse(request.Context(), input.SetBodyBytes(body)); err != nil {
		c.t.Errorf("%s: %.2000v", name, err)
	}
	return reply, err
}

func TestOpenAPIDescribesRealReplies(t *testing.T) {
	e := sandboxtest.Start(t, sandboxtest.Options{Settings: map[string]string{"BATCH_SIZE": "2"}})
	routes := documentedRoutes(servedDocument(t, e.Apps[0].Router))
	checker := replyChecker{t: t, next: e.HTTP.Transport, router: e.Apps[0].Router, routes: routes, unseen: maps.Clone(routes)}
	checked := *e
	checked.HTTP = &http.Client{Transport: checker, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	e = &checked

	e.Fill(1, 4, func(id int) sandboxtest.Properties {
		return sandboxtest.Properties{"n": id, "secret": "x", "mixed": []any{1, "x"}, "lines": []any{sandboxtest.Properties{"n": 1}}}
	})
	first := e.Await(e.Begin(syncparams.SyncKind.Path, "exclude=secret").ID)
	e.Sync("kind=*", "exportViews=views")
	e.Query("CREATE TABLE views.loaded AS SELECT * FROM views.K")
	e.Query("UPDATE views.loaded SET n = 0 WHERE n = 2")
	if compared := e.WantDone(e.Try(syncparams.Compare.Path, "with=views.loaded")); len(compared.Columns) != 1 {
		t.Errorf("the columns that differ are %v", compared.Columns)
	}
	e.Delete(e.Key(1))
	e.Verify()
	e.Try(syncparams.SyncKind.Path, "maxDeletes=0")

	const to = "?project=sandbox&dataset=d&"
	for _, tc := range []struct {
		methods, path string
		status        int
	}{
		{"GET", "/status", 503},
		{"GET", "/tables", 200},
		{"GET", "/bq/sync/kind" + to + "kind=*&dryRun=true", 200},
		{"GET", "/bq/sync/kind" + to + "kind=Absent", 404},
		{"GET", "/bq/sync/kind" + to + "kind=Absent&table=K", 409},
		{"GET", "/bq/sync/kind" + to + "kind=K&exclde=a", 400},
		{"GET POST", "/bq/sync/entity" + to + "dryRun=true&startKey=" + url.QueryEscape(`["K",2]`), 200},
		{"GET", "/bq/verify" + to + "kind=K&table=unsynced", 404},
		{"GET", "/bq/compare" + to + "kind=K&with=views.loaded&dryRun=true", 200},
		{"GET POST", "/bq/table/new" + to + "kind=K", 200},
		{"GET", "/schema?kind=K", 200},
		{"GET", "/schema?kind=K&source=dynamodb", 403},
		{"POST", "/bq/erase?dryRun=true&key=" + url.QueryEscape(`["K",1]`), 200},
		{"POST", "/bq/erase?wait=true&key=" + url.QueryEscape(`["K",1]`) + "&key=" + url.QueryEscape(`["K",2]`), 200},
		{"POST", "/bq/erase", 400},
		{"GET", "/runs?limit=6", 200},
		{"GET", "/runs?state=cancelled", 200},
		{"GET", "/runs/absent", 404},
		{"POST", "/runs/" + first.ID + "/cancel", 409},
		{"POST", "/bq/table/forget?table=sandbox:d.K", 200},
		{"POST", "/bq/table/forget?table=sandbox:d.K", 404},
		{"GET", "/status", 200},
		{"PUT", "/kv?key=k&ttl=1h", 204},
		{"GET", "/kv?key=k", 200},
		{"DELETE", "/kv?key=k", 204},
		{"GET", "/kv?key=k", 404},
		{"GET POST", "/kv/gc", 200},
		{"GET POST", "/sweep", 200},
		{"GET", "/preflight?dataset=d", 200},
		{"GET", "/preflight?queue=absent", 503},
		{"GET", "/preflight?dataset=d&deep=true", 200},
		{"GET", "/preflight?deep=true", 400},
		{"GET", "/config" + to, 200},
		{"GET", "/config" + to + "format=json", 200},
		{"PUT", "/config", 400},
		{"DELETE", "/config" + to, 404},
		{"GET", "/config/schema.json", 200},
		{"GET", "/health", 200},
		{"GET", "/metrics", 200},
		{"GET", "/openapi.yaml", 200},
		{"GET", "/", 302},
		{"POST", "/events/datastore", 400},
		{"POST", "/tasks/work", 400},
		{"POST", "/tasks/ping", 204},
	} {
		for method := range strings.FieldsSeq(tc.methods) {
			if reply := e.Do(method, tc.path, ""); reply.Status != tc.status {
				t.Errorf("%s %s: status %d, want %d: %s", method, tc.path, reply.Status, tc.status, reply.Body)
			}
		}
	}
	const file = "{project: sandbox, dataset: d, kinds: {K: {every: 1d, updatedField: auto}}}"
	e.Do(http.MethodPut, "/config", file).Want(http.StatusConflict)
	e.Do(http.MethodPut, "/config?force=true", file).Want(http.StatusOK)
	e.Sync("exclude=mixed")
	e.Do(http.MethodGet, "/tables", "").Want(http.StatusOK)
	e.Do(http.MethodPut, "/config?force=true&dryRun=true", file).Want(http.StatusOK)
	e.Do(http.MethodDelete, "/config"+to, "").Want(http.StatusOK)
	e.Do(http.MethodPut, "/kv?key=k", "v", "If-None-Match", "*").Want(http.StatusNoContent)
	e.Do(http.MethodPut, "/kv?key=k", "v", "If-None-Match", "*").Want(http.StatusPreconditionFailed)
	e.Do(http.MethodGet, "/kv?key=k", "", "If-None-Match", "*").Want(http.StatusNotModified)

	wantDocumented(t, "routes with no reply checked", []string{"GET /admin"}, slices.Collect(maps.Keys(checker.unseen)))
}

func TestAWrongMethodIsToldTheRightOnes(t *testing.T) {
	router := routerAlone(t, dynamodb.NewInDynamoDB(nil, "", "", "", "", "", ""))
	for path, want := range map[string]string{
		"/kv":               "GET, PUT, DELETE",
		"/chats/messages/1": "GET, HEAD, PATCH, DELETE",
	} {
		request, reply := httptest.NewRequest(http.MethodPost, "http://127.0.0.1"+path, nil), httptest.NewRecorder()
		request.RemoteAddr = "127.0.0.1:1"
		router.ServeHTTP(reply, request)
		if got := reply.Header().Get("Allow"); reply.Code != http.StatusMethodNotAllowed || got != want {
			t.Errorf("POST %s: status %d with Allow %q, want 405 with %q", path, reply.Code, got, want)
		}
	}
}
