package warehouse

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/googleapis/gax-go/v2"
	bigqueryapi "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Census has the creation times of a dataset's tables. It ignores the case of their names, as some datasets do.
type Census map[string][]time.Time

// Of returns the creation times of the tables with that name.
func (c Census) Of(name string) []time.Time { return c[strings.ToLower(name)] }

// Census lists a dataset's tables. A dataset that does not exist has none.
func (w *Warehouse) Census(ctx context.Context, dataset bqname.Ref) (census Census, err error) {
	census = Census{}
	list := func(ctx context.Context, _ gax.CallSettings) error {
		return w.rest.Tables.List(dataset.Project, dataset.Dataset).MaxResults(1000).Pages(ctx, func(page *bigqueryapi.TableList) error {
			for _, t := range page.Tables {
				name := strings.ToLower(t.TableReference.TableId)
				census[name] = append(census[name], time.UnixMilli(t.CreationTime))
			}
			return nil
		})
	}
	err = gax.Invoke(ctx, list, gax.WithRetry(func() gax.Retryer {
		return gax.OnErrorFunc(gax.Backoff{Initial: 200 * time.Millisecond}, func(err error) bool { return problem.From(explain("", err)) == nil })
	}))
	if hasStatus(err, http.StatusNotFound) {
		return census, nil
	}
	return census, explain("list the tables of "+dataset.Dataset, err)
}
