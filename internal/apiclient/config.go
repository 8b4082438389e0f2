package apiclient

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// A Dataset is a destination in BigQuery.
type Dataset struct{ Project, ID string }

func (d Dataset) String() string { return d.Project + ":" + d.ID }

// Parameters returns the request parameters that name the dataset, or none for the zero Dataset.
func (d Dataset) Parameters() url.Values {
	if d == (Dataset{}) {
		return url.Values{}
	}
	return url.Values{"project": {d.Project}, "dataset": {d.ID}}
}

// A Plan is what a file changes, and what that costs.
type Plan struct {
	Reply
	DryRun     bool
	Dataset    string
	Changes    []Change
	NeedsForce []string
	Drift      []Drift
	Tables     []PlannedTable

	Dollars, MonthlyDollars, ExportMonthlyDollars float64
	Assumptions, Warnings                         []string

	// Error is set if the file was not applied, because it needs force.
	Error *Problem
}

// Destination returns the dataset that the service read from the file. It splits at the last colon, because a
// domain-scoped project ID contains one too.
func (p *Plan) Destination() Dataset {
	colon := strings.LastIndexByte(p.Dataset, ':')
	return Dataset{Project: p.Dataset[:max(colon, 0)], ID: p.Dataset[colon+1:]}
}

// A Change is one setting of a table, or of the dataset, that a file changes.
type Change struct {
	Table, Setting string
	From, To       []string
}

// Drift is a restriction that a request added, and that the applied file lacks.
type Drift struct{ Table, Setting, Value string }

// A PlannedTable is what will happen to one table.
type PlannedTable struct {
	Cost
	Kind, Action, Reason, Every string
}

// Plan says what applying the file with force would do, and stores nothing.
func (c *Client) Plan(ctx context.Context, file []byte) (*Plan, error) {
	return c.putConfig(ctx, file, url.Values{"dryRun": {"true"}, "force": {"true"}})
}

// Apply stores the file's settings, unless the plan that it returns has an Error.
func (c *Client) Apply(ctx context.Context, file []byte, force bool) (*Plan, error) {
	return c.putConfig(ctx, file, url.Values{"force": {strconv.FormatBool(force)}})
}

func (c *Client) putConfig(ctx context.Context, file []byte, query url.Values) (*Plan, error) {
	plan, err := fetch[Plan](ctx, c, call{method: http.MethodPut, path: "/config", query: query, body: file, contentType: "application/yaml"})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.status == http.StatusConflict {
		if held, err := decode[Plan](c, refusal.body); err == nil && len(held.NeedsForce) > 0 {
			return held, nil
		}
	}
	if err == nil && plan.Dataset == "" {
		return nil, c.unexpectedReply("it is not a plan")
	}
	return plan, err
}

// Pull returns a dataset's settings as a file.
func (c *Client) Pull(ctx context.Context, dataset Dataset, asJSON bool) ([]byte, error) {
	query := dataset.Parameters()
	if asJSON {
		query.Set("format", "json")
	}
	return c.do(ctx, call{method: http.MethodGet, path: "/config", query: query})
}

// Release detaches a dataset from its settings file, so that requests can change its settings again.
func (c *Client) Release(ctx context.Context, dataset Dataset) (*Reply, error) {
	return fetch[Reply](ctx, c, call{method: http.MethodDelete, path: "/config", query: dataset.Parameters()})
}
