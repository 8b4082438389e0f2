// Package configure serves /config. It applies a settings file to a dataset, returns a dataset's settings as a
// file, and releases a dataset from its file. Only configure.go and survey.go do I/O.
package configure

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/allkinds"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Configurer applies, returns and removes the settings files of datasets.
type Configurer struct {
	State    *runstate.Store
	Gate     *admit.Gate
	AllKinds *allkinds.Coordinator
}

// Options say how a file is applied.
type Options struct{ DryRun, Force bool }

var errChangedMeanwhile = problem.New(problem.Conflict, "another request changed the dataset's settings meanwhile", "Send this request again.")

// Put checks a document with the checks that a request for each of its tables would get, and stores it as the
// dataset's file in one write. It starts no run. If the file needs force and does not have it, nothing is
// stored and the report has an Error.
func (c *Configurer) Put(ctx context.Context, doc *configfile.Document, o Options) (*Report, error) {
	p, d, warnings, err := c.propose(ctx, doc)
	if err != nil {
		return nil, err
	}
	estimates, err := c.estimate(ctx, p)
	if err != nil {
		return nil, err
	}
	misspelt, err := c.misspeltKinds(ctx, p, d, estimates)
	if err != nil {
		return nil, err
	}
	if len(misspelt) > 0 && !o.Force {
		return nil, misspelt[0]
	}
	r := p.report(estimates)
	r.DryRun, r.Warnings = o.DryRun, append(r.Warnings, warnings...)
	for _, err := range misspelt {
		r.NeedsForce = append(r.NeedsForce, strings.ReplaceAll("On "+err.Error()+".", "?.", "?"))
	}
	if len(r.NeedsForce) > 0 && !o.Force {
		r.Error = problem.New(problem.Conflict, fmt.Sprintf("the file would publish more or destroy rows: %.2000s", strings.Join(r.NeedsForce, " ")),
			"Nothing has changed. If that is what you want, apply the file with --force, or force=true. GET /config shows the settings that are in force.")
	}
	if o.DryRun || r.Error != nil {
		return r, nil
	}
	return r, c.store(ctx, p)
}

func (c *Configurer) store(ctx context.Context, p *proposal) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	err := c.State.ModifyDataset(ctx, p.dataset.Ref, func(d *table.Dataset) error {
		if d.Settings.NextGeneration() != p.file.Revision {
			return errChangedMeanwhile
		}
		d.Settings.Generation, d.File, d.Searched = p.file.Revision, p.file, time.Now().UTC()
		return nil
	})
	if err != nil {
		return err
	}
	err = parallel.Each(ctx, p.retired(), func(ctx context.Context, _ int, t table.Table) error { return c.Gate.Retire(ctx, t.Ref) })
	if err != nil {
		slog.WarnContext(ctx, "a table that the file leaves out could not be retired; the sweep will try again", "error", err)
	}
	return nil
}

func (c *Configurer) open(ctx context.Context, ref bqname.Ref) (state, error) {
	d, err := c.Gate.FindDataset(ctx, plan.Request{Table: ref.WholeDataset(), Kind: plan.AllKinds})
	if err != nil {
		return state{}, err
	}
	return stateOf(d.Stored, d.Tables), nil
}

// Get returns the dataset's settings as a document that would change nothing if it were applied. It also
// returns the drift: the restrictions that requests have added since the dataset's file was applied.
func (c *Configurer) Get(ctx context.Context, ref bqname.Ref) (*configfile.Document, []table.Drift, error) {
	s, err := c.open(ctx, ref)
	if err != nil {
		return nil, nil, err
	}
	return s.document(), s.dataset.Drifts(s.followed...), nil
}

// Release removes a dataset's file, so that requests can change its settings again. The file's values become
// the stored settings. They are copied first, and have no effect while the file is there, so a release that is
// interrupted changes nothing.
func (c *Configurer) Release(ctx context.Context, ref bqname.Ref) error {
	s, err := c.open(ctx, ref)
	if err != nil {
		return err
	}
	d := s.dataset
	if d.File == nil {
		return problem.New(problem.NotFound, fmt.Sprintf("dataset %s:%s has no file", ref.Project, ref.Dataset), "Check its name. Requests can already change its settings.")
	}
	for _, t := range s.followed {
		if debt := d.Debt(t); debt.Discards && len(debt.Settings) > 0 {
			return problem.New(problem.Conflict, fmt.Sprintf("table %s has not been synced since the file's change to %s, so the data that this change removes is still there; releasing the dataset would cancel that removal", t.Ref, d.Owes(t)),
				"Sync the table first, or apply a file that undoes the change.")
		}
	}
	err = parallel.Each(ctx, s.known(), func(ctx context.Context, _ int, t table.Table) error {
		follows := s.followsAs(t.Ref.Table, t.Source)
		err := c.State.ModifyTable(ctx, t.Ref, func(stored *runstate.Records) error {
			if stored.Dataset.Revision() != d.Revision() {
				return errChangedMeanwhile
			}
			stored.Table.Source = cmp.Or(stored.Table.Source, t.Source)
			stored.Table = d.Release(stored.Table)
			return nil
		})
		if err == nil && !follows {
			err = c.Gate.Retire(ctx, t.Ref)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.State.ModifyDataset(ctx, d.Ref, func(stored *table.Dataset) error {
		if stored.Revision() != d.Revision() {
			return errChangedMeanwhile
		}
		*stored = stored.Released()
		stored.Settings.Generation++
		return nil
	})
}
