package web_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"google.golang.org/api/googleapi"

	"github.com/kindsync/kindsync/internal/httpapi/web"
)

func TestASwitchNeedsAValue(t *testing.T) {
	for query, refused := range map[string]bool{
		"dryRun": true, "dryRun=": true, "dryRun=%20": true, "dryRun=+": true, "dryRun=%0A": true,
		"": false, "dryRun=false": false, "dryRun=%20true": false, "dryRun=&dryRun=true": false,
	} {
		values, err := url.ParseQuery(query)
		if err != nil {
			t.Fatal(err)
		}
		p := web.NewParams(values, "dryRun")
		if on := p.Bool("dryRun"); (p.Err() != nil) != refused || on != strings.HasSuffix(query, "true") {
			t.Errorf("%q: got %v, %v", query, on, p.Err())
		}
	}
}

func TestExplainKeepsABackendsMessageFromTheCaller(t *testing.T) {
	for want, err := range map[string]error{
		"a call to BigQuery failed (403 Forbidden)": fmt.Errorf("list: %w", &googleapi.Error{Code: http.StatusForbidden, Message: "hunter2"}),
		"a backend call failed":                     errors.New("hunter2"),
	} {
		got := web.Explain(httptest.NewRequest(http.MethodGet, "/status", nil), err)
		if got.Status != http.StatusServiceUnavailable || got.Message != want || strings.Contains(got.Remedy, "hunter2") {
			t.Errorf("got %+v, want a 503 that says %q", *got, want)
		}
	}
}
