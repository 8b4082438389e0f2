package changelog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// known caches a table's records as they were last read, and the encoding plans that were compiled for them.
type known struct {
	table    table.Table
	dataset  table.Dataset
	settings table.Values
	guarded  []string
	plans    *sync.Map // of *compiled, by the log's name
}

type compiled struct {
	*rowenc.Plan
	descriptor *descriptorpb.DescriptorProto
}

// refresh reads a table's records. It keeps the plans unless something that they depend on has changed.
func (w *Writer) refresh(ctx context.Context, ref bqname.Ref) (_ *known, err error) {
	var stored runstate.Records
	var before *known
	if found, ok := w.known.Load(ref); ok {
		before = found.(*known)
		stored, err = w.State.SettingsAgain(ctx, ref, before.dataset)
	} else {
		stored, err = w.State.Settings(ctx, ref)
	}
	if err != nil {
		return nil, err
	}
	t := stored.Table
	k := &known{
		table: t, dataset: stored.Dataset, settings: table.Apply(stored.Dataset, t, table.Change{}),
		guarded: slices.Concat(t.Published.Guarded, t.Views.Guarded), plans: new(sync.Map),
	}
	if before != nil && k.settings.Spec().Differing(before.settings.Spec()) == "" && slices.Equal(k.guarded, before.guarded) &&
		slices.Equal(t.Views.Logs, before.table.Views.Logs) && t.Published.HashKey == before.table.Published.HashKey {
		k.plans = before.plans
	}
	w.known.Store(ref, k)
	return k, nil
}

// checkAccepts returns ErrNoLog unless all the keys may go into the table's live view now.
func (k *known) checkAccepts(of table.Source, keys []*datastorepb.Key) error {
	isHidden := func(key *datastorepb.Key) bool { return !k.table.Shows(key.GetPartitionId().GetNamespaceId()) }
	switch {
	case k.table.Source != of || slices.ContainsFunc(keys, isHidden):
		return ErrNoLog
	case k.table.LogsArePaused():
		return fmt.Errorf("%w until the run that removes its history has ended", ErrNoLog)
	}
	return nil
}

// planOf returns the plan that encodes rows for a log. It uses the log's own columns, which never change. A
// property with no column there goes to overflow until a run has created a new log.
func (w *Writer) planOf(ctx context.Context, k *known, name string) (*compiled, error) {
	if plan, ok := k.plans.Load(name); ok {
		return plan.(*compiled), nil
	}
	if err := k.table.CheckHashKey(k.settings, redact.KeyID(w.HashKey.Bytes()), false); err != nil {
		return nil, err
	}
	log := k.table.Ref.Staging(name)
	metadata, err := w.Warehouse.Find(ctx, log)
	if err != nil || metadata == nil {
		return nil, cmp.Or[error](err, problem.New(problem.NotFound, fmt.Sprintf("the change log %s is gone", log), "Sync the kind, which makes another."))
	}
	columns, err := schema.Reconcile(nil, metadata.Schema)
	if err != nil {
		return nil, err
	}
	rules, err := k.settings.Rules()
	if err != nil {
		return nil, err
	}
	of := k.table.Source
	rows, err := rowenc.Compile(columns, rules.WithKey(w.HashKey.Bytes()), rowenc.Options{Project: of.Project, Database: of.Database, Final: true, Guarded: k.guarded})
	if err != nil {
		return nil, err
	}
	made := &compiled{Plan: rows, descriptor: rows.Descriptor()}
	k.plans.Store(name, made)
	return made, nil
}
