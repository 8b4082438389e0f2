package configure

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file asks Datastore and BigQuery what applying a document would do. It writes nothing.

// propose finds the tables of a document, and checks the settings that they share.
func (c *Configurer) propose(ctx context.Context, doc *configfile.Document) (p *proposal, d *admit.Dataset, warnings []string, err error) {
	file := fileOf(doc)
	d, err = c.Gate.CheckDataset(ctx, plan.Request{
		Table: bqname.Ref{Project: doc.Project, Dataset: doc.Dataset}, Kind: plan.AllKinds, Database: cmp.Or(doc.Database, table.DefaultName), File: file,
	})
	if err != nil {
		return nil, nil, nil, doc.Lines.Locate("", err)
	}
	p = &proposal{state: stateOf(d.Stored, d.Tables), doc: doc, source: d.Source, file: file, listed: map[string]configfile.Kind{}}
	p.source.Kind = ""
	names := d.TableNames()
	if err := p.list(names.Spell, names.Claim); err != nil {
		return nil, nil, nil, err
	}
	if !doc.AllKinds {
		p.complete(nil)
	} else {
		every, err := c.AllKinds.List(ctx, d)
		if err != nil {
			return nil, nil, nil, doc.Lines.Locate("", err)
		}
		p.complete(every.Children)
		warnings = every.Warnings
	}
	return p, d, warnings, cmp.Or(p.check(), c.checkUpdatedField(ctx, p, d))
}

// checkUpdatedField refuses a new updatedField under defaults if it is not indexed in any of the kinds that
// would use it.
func (c *Configurer) checkUpdatedField(ctx context.Context, p *proposal, d *admit.Dataset) error {
	if p.file.Defaults.UpdatedField == p.defaults().UpdatedField {
		return nil
	}
	var kinds []string
	for _, name := range p.wanted() {
		if e := p.file.Entries[name]; e.Values.UpdatedField == "" && e.Source.System == "" && e.Source.Database == p.source.Database {
			kinds = append(kinds, e.Source.Kind)
		}
	}
	return p.doc.Lines.Locate("", c.Gate.CheckUpdatedField(ctx, d, kinds))
}

// estimate checks and prices the next sync of each wanted table.
func (c *Configurer) estimate(ctx context.Context, p *proposal) ([]*admit.Estimate, error) {
	names := p.wanted()
	estimates, faults := make([]*admit.Estimate, len(names)), make([]error, len(names))
	err := parallel.Each(ctx, names, func(ctx context.Context, i int, name string) error {
		if estimates[i], faults[i] = c.estimateTable(ctx, p, name); problem.From(faults[i]) == nil {
			return faults[i]
		}
		return nil // the first table's problem is reported, and not whichever was found first
	})
	return estimates, cmp.Or(err, cmp.Or(faults...))
}

// estimateTable estimates one table's next sync. A problem that the table also has without the file is only a
// warning, so that one broken table cannot block a restriction on the others.
func (c *Configurer) estimateTable(ctx context.Context, p *proposal, name string) (*admit.Estimate, error) {
	t, entry := p.tableNamed(name), p.file.Entries[name]
	request := plan.SyncOf(t.Ref, entry.Source)
	request.File = p.file
	e, err := c.Gate.Estimate(ctx, request)
	fault := problem.From(err)
	if fault == nil {
		return e, err
	}
	if fault.Kind == problem.Invalid || entry.Listed && !p.follows(name) {
		return nil, p.locate(name, err)
	}
	if request.File = nil; p.follows(name) {
		if _, anyway := c.Gate.Estimate(ctx, request); problem.From(anyway) == nil {
			return nil, cmp.Or(anyway, p.locate(name, err))
		}
	}
	return &admit.Estimate{Warnings: []string{fmt.Sprintf("The table cannot be synced, with this file or without it: %s. %s", fault.Message, fault.Remedy)}}, nil
}

// misspeltKinds returns a problem for each name in the file that matches no kind, and looks like a typing error.
func (c *Configurer) misspeltKinds(ctx context.Context, p *proposal, d *admit.Dataset, estimates []*admit.Estimate) ([]error, error) {
	var empty []configfile.Kind
	for i, name := range p.wanted() {
		if k, listed := p.listed[name]; listed && k.System == "" && estimates[i].Entities == 0 && !p.follows(name) {
			empty = append(empty, k)
			estimates[i].Warnings = append(estimates[i].Warnings, "The kind has no entities, so its table starts empty. Check its name, its namespace and its database.")
		}
	}
	excluded := table.Subtract(p.file.Defaults.ExcludeKinds, p.defaults().ExcludeKinds)
	if len(empty) == 0 && (len(excluded) == 0 || !p.doc.AllKinds) {
		return nil, nil
	}
	found, err := c.AllKinds.Found(ctx, d)
	return misspellings(p.doc, empty, excluded, found), err
}
