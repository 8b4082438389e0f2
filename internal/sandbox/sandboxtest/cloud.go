package sandboxtest

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"golang.org/x/oauth2"
	"google.golang.org/api/impersonate"

	"github.com/kindsync/kindsync/internal/config"
)

// Anywhere is Start for a test that needs nothing of the stand-ins. If
// KINDSYNC_TEST_PROJECT is set, as make test-cloud does, it uses the service
// deployed there instead, and removes the test's kinds and datasets afterwards.
func Anywhere(tb testing.TB) *Env {
	tb.Helper()
	project := os.Getenv("KINDSYNC_TEST_PROJECT")
	if project == "" {
		return Start(tb, Options{})
	}
	name := "KindsyncTest" + rand.Text()[:10]
	e := &Env{TB: tb, Project: project, Dataset: strings.ToLower(name), Kind: name, URL: os.Getenv("KINDSYNC_TEST_URL")}
	tokens, err := impersonate.IDTokenSource(context.Background(), impersonate.IDTokenConfig{
		Audience: e.URL, TargetPrincipal: os.Getenv("KINDSYNC_TEST_OPERATOR"), IncludeEmail: true,
	})
	e.Must(err)
	e.HTTP = oauth2.NewClient(context.Background(), tokens)
	e.connect(config.Config{Project: project})
	tb.Cleanup(e.RemoveData)
	return e
}

// RemoveData removes the kinds whose names start with the Env's, their tables, and its datasets.
func (e *Env) RemoveData() {
	ctx := context.Background()
	for _, namespace := range e.names("", "__namespace__") {
		for _, kind := range e.names(namespace, "__kind__") {
			if strings.HasPrefix(kind, e.Kind) {
				for _, entity := range e.For(e.TB, strings.TrimPrefix(kind, e.Kind)).Entities(Snapshot{Namespaces: []string{namespace}}) {
					e.Delete(entity.GetKey())
				}
			}
		}
	}
	var status struct{ Tables []struct{ Table string } }
	e.Do(http.MethodGet, "/status?maxAge=1ns", "").Decode(&status) // with so short a maxAge, every table counts as stale and is listed
	for _, table := range status.Tables {
		if strings.HasPrefix(table.Table, e.Project+":"+e.Dataset+".") {
			e.Do(http.MethodPost, "/bq/table/forget?table="+url.QueryEscape(table.Table), "").Want(http.StatusOK)
		}
	}
	for _, dataset := range []string{e.Dataset, e.Dataset + "_kindsync"} {
		if err := e.BigQuery.Dataset(dataset).DeleteWithContents(ctx); !isNotFound(err) {
			e.Must(err)
		}
	}
}
