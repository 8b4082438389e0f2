package admin

import (
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/config"
)

// The token of gcloud's own login reaches the service without its signature.
func TestCurlCallsAsTheOperatorAccount(t *testing.T) {
	c := config.Config{ServiceURL: "https://kindsync.example.com", OperatorServiceAccount: "operator@example.com"}
	want := `-H "Authorization: Bearer $(gcloud auth print-identity-token --impersonate-service-account=operator@example.com ` +
		`--include-email --audiences=https://kindsync.example.com)"`
	if got := curlCommand(c, plan.Request{Kind: "Order"}); !strings.Contains(got, want) {
		t.Errorf("got %s\nwant it to hold %s", got, want)
	}
}
