package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/sandbox"
)

// A method is one of the baselines.
type method struct{ path, name string }

var (
	managedWriter = method{"/sync/managedwriter", "(a) iterator, `dynamicpb`, `managedwriter`"}
	inserter      = method{"/sync/inserter", "(b) iterator, `Inserter` with 500 rows a call"}
	taskChain     = method{"/sync/chain", "(c) task chain, 81 entities a task, 9 rows an insert"}
	itemScanner   = method{"/sync/dynamodb", "(d) the AWS SDK's parallel Scan, `dynamicpb`, `managedwriter`"}
)

const serviceName = "Kindsync"

// equalReaders makes the service read as many ranges at once as every baseline does.
var equalReaders = fmt.Sprint("&parallelism=", config.CopySlots)

func destination(table string) string {
	return fmt.Sprintf("?project=%s&dataset=%s&table=%s", sandbox.Project, dataset, table)
}

// syncQuery is what the service and the baselines are both asked.
func syncQuery(k *kind, table string) string {
	query := destination(table) + "&kind=" + k.name
	if len(k.settings) > 0 {
		query += "&" + k.settings.Encode()
	}
	return query
}

func syncPath(k *kind, table string) string { return "/bq/sync/kind" + syncQuery(k, table) }

// syncPathOf is for a kind, or "*", whose table has the kind's name.
func syncPathOf(dataset, kind string) string {
	return fmt.Sprintf("/bq/sync/kind?project=%s&dataset=%s&kind=%s", sandbox.Project, dataset, kind)
}

// run starts a run and waits for it to succeed.
func (p *process) run(ctx context.Context, path string) (*bqsync.RunView, error) {
	body, err := p.call(ctx, http.MethodPost, path+"&wait=true", "")
	if err != nil {
		return nil, err
	}
	view := new(bqsync.RunView)
	if err = json.Unmarshal(body, view); err == nil && view.State != runstate.Done {
		err = fmt.Errorf("the run is not done: %s", body)
	}
	return view, err
}

// timeRun times one of the service's runs.
func (r *rig) timeRun(ctx context.Context, p *process, path string) (sample, error) {
	var view *bqsync.RunView
	s, err := r.timedWithTasks(ctx, func() (err error) {
		view, err = p.run(ctx, path)
		return err
	})
	if err != nil {
		return s, err
	}
	for _, phase := range view.Phases {
		if phase.Name == runstate.Publish {
			s.publishSeconds += phase.Seconds
		}
	}
	return s, nil
}

// timedWithTasks times work, and then lets any tasks that it left finish.
func (r *rig) timedWithTasks(ctx context.Context, work func() error) (sample, error) {
	s, err := r.timed(work)
	if err != nil {
		return s, err
	}
	return s, r.backends.Tasks.WaitIdle(ctx)
}

// serviceSync is a trial of the service's first sync of a kind into a table.
func (r *rig) serviceSync(ctx context.Context, k *kind, latency time.Duration, parameters string) trial {
	label := strings.ReplaceAll(k.shape.Name, " ", "-")
	return r.syncTrial(ctx, k, latency, func(table string) (sample, error) {
		return r.withService(ctx, label, func(p *process) (sample, error) { return r.timeRun(ctx, p, syncPath(k, table)+parameters) })
	})
}

// baselineSync is a trial of a baseline, which is given its table.
func (r *rig) baselineSync(ctx context.Context, k *kind, latency time.Duration, m method) trial {
	return r.syncTrial(ctx, k, latency, func(table string) (sample, error) {
		if err := r.bigQuery.Dataset(dataset).Table(table).Create(ctx, &bigquery.TableMetadata{Schema: k.shape.Schema()}); err != nil {
			return sample{}, err
		}
		return r.withBaseline(ctx, func(p *process) (sample, error) {
			return r.timedWithTasks(ctx, func() error {
				_, err := p.call(ctx, http.MethodPost, m.path+syncQuery(k, table)+equalReaders, "")
				return err
			})
		})
	})
}

func (r *rig) syncTrial(ctx context.Context, k *kind, latency time.Duration, fill func(table string) (sample, error)) trial {
	return func() (sample, error) {
		table := r.unique("table")
		s, err := r.withLatency(latency, func() (sample, error) { return fill(table) })
		if err != nil {
			return s, err
		}
		return s, r.checkAndDrop(ctx, k, table)
	}
}
