package admit

import (
	"context"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// Schema returns the table that a first sync would create, as far as a sample can tell. It uses no stored settings.
func (g *Gate) Schema(ctx context.Context, request plan.Request) (*schema.Schema, error) {
	reader, p, err := g.openKind(ctx, request)
	if err != nil {
		return nil, err
	}
	return g.infer(ctx, reader, p, nil)
}

// A Survey is what a sample of a kind holds before any rule is applied.
type Survey struct {
	Columns *schema.Schema
	Members []schema.Member      // includes those inside strings and blobs
	Opaque  []redact.Withholding // the values that rules could not inspect
}

// Survey samples a request's kind. Of the request's settings, it uses only the namespaces.
func (g *Gate) Survey(ctx context.Context, request plan.Request) (*Survey, error) {
	reader, p, err := g.openKind(ctx, request)
	if err != nil {
		return nil, err
	}
	profile := schema.NewSurvey()
	if err := sample.Profile(ctx, g.Slots, reader, p.Scope(), profile); err != nil {
		return nil, err
	}
	return &Survey{Columns: schema.Extend(nil, profile, nil), Members: profile.Members(), Opaque: profile.Withheld()}, nil
}

func (g *Gate) openKind(ctx context.Context, request plan.Request) (reader source.Reader, p plan.Plan, err error) {
	if err := checkOneKind(request); err != nil {
		return nil, p, err
	}
	of := g.sourceOf(request, table.Table{})
	system := g.Sources[of.System]
	if reader, err = system.Open(of.Database, of.Kind); err != nil {
		return nil, p, err
	}
	in := plan.Input{Request: request, Traits: system.Traits(), HashKey: g.hashKeyID()}
	p = plan.Intend(in)
	if err := in.CheckHashKey(p); err != nil {
		return nil, p, err
	}
	return reader, p, checkKindExists(ctx, reader, of, p.Scope())
}

func checkOneKind(request plan.Request) error {
	if request.ForEveryKind() {
		return problem.BadParameter("kind", "this route takes one kind, not *", "Name the kind.")
	}
	return checkSourceNames(request)
}

// CreateTable creates a request's table, empty, unless it exists. It then stores the request's settings.
func (g *Gate) CreateTable(ctx context.Context, request plan.Request) (ref bqname.Ref, err error) {
	if err := checkOneKind(request); err != nil {
		return ref, err
	}
	c, err := g.check(ctx, request, false)
	if err != nil {
		return ref, Unchecked(request, err)
	}
	if err := plan.CheckWithoutRun(c.in, c.plan, c.destination.Target); err != nil {
		return ref, err
	}
	if err := g.checkEffects(ctx, c); err != nil {
		return ref, Unchecked(request, err)
	}
	if d := c.destination; !d.Target.Exists {
		columns, err := g.infer(ctx, c.reader, c.plan, d.Columns)
		if err != nil {
			return ref, err
		}
		if err := d.Create(ctx, c.plan, columns, g.Config.BigQueryLocation); err != nil {
			return ref, err
		}
	} else if err := d.Adopt(ctx); err != nil {
		return ref, err
	}
	ref = c.in.Request.Table
	err = g.State.ModifyTable(ctx, ref, func(stored *runstate.Records) error {
		if err := c.bind(&stored.Table); err != nil {
			return err
		}
		in := plan.Input{Request: c.in.Request, Dataset: stored.Dataset, Traits: c.in.Traits}
		stored.Table.Confirm(c.destination.Target.Namespaces)
		stored.Table.OweRewrite(c.plan.RewriteOwed, false)
		in.Request.Accept(&stored.Table.Settings)
		in.Table = stored.Table
		p := plan.Intend(in)
		stored.Table.Configure(in.Request.Change(), p.Settings, p.Narrows)
		return nil
	})
	if err != nil {
		return ref, err
	}
	return ref, g.State.OutlastLease(ctx, c.source)
}
