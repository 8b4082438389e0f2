package warehouse

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"cloud.google.com/go/bigquery"
	bigqueryapi "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

func TestAuthorizeKeepsAViewThatAnotherRunAddedMeanwhile(t *testing.T) {
	stored, patches := bigqueryapi.Dataset{Etag: "0"}, 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPatch {
			if patches++; patches == 1 {
				stored.Etag = "1"
				stored.Access = []*bigqueryapi.DatasetAccess{{View: &bigqueryapi.TableReference{ProjectId: "p", DatasetId: "d", TableId: "theirs"}}}
			}
			if r.Header.Get("If-Match") != stored.Etag {
				http.Error(w, `{"error": {"code": 412}}`, http.StatusPreconditionFailed)
				return
			}
			var patch bigqueryapi.Dataset
			if err := json.NewDecoder(r.Body).Decode(&patch); err != nil {
				t.Error(err)
			}
			stored.Access, stored.Etag = patch.Access, fmt.Sprint(patches)
		}
		if err := json.NewEncoder(w).Encode(stored); err != nil {
			t.Error(err)
		}
	}))
	defer server.Close()
	client, err := bigquery.NewClient(t.Context(), "p", option.WithEndpoint(server.URL), option.WithoutAuthentication(), option.WithHTTPClient(server.Client()))
	if err != nil {
		t.Fatal(err)
	}

	view := bqname.Ref{Project: "p", Dataset: "d", Table: "ours"}
	if err := New(client, nil, nil).Authorize(t.Context(), view.Staging(""), []bqname.Ref{view}, nil, false); err != nil {
		t.Fatal(err)
	}
	var authorized []string
	for _, entry := range stored.Access {
		authorized = append(authorized, entry.View.TableId)
	}
	if want := []string{"theirs", "ours"}; !slices.Equal(authorized, want) {
		t.Errorf("the authorized views are %q, want %q", authorized, want)
	}
}
