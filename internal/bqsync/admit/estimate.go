package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

const (
	sizeSample = 20
	// stampSample is the larger sample for updatedField=auto, which needs to see some entities that have been updated.
	stampSample          = 300
	sizeSampleNamespaces = 16
	// countLimit is roughly how many entities Datastore can count before the query times out.
	countLimit = 20_000_000
)

// An Estimate is what a run is expected to use.
type Estimate struct {
	DryRun        bool      `json:"dryRun"`
	Table         string    `json:"table"`
	Mode          plan.Mode `json:"mode"`
	Entities      int64     `json:"entities"`
	BilledReads   int64     `json:"billedReads"`
	BigQueryBytes int64     `json:"bigQueryBytes"`
	Dollars       float64   `json:"dollars"`
	Bill                    // only for a sync of a whole kind
	Assumptions   []string  `json:"assumptions"`
	Warnings      []string  `json:"warnings"`

	Kinds         []*Estimate `json:"kinds,omitempty"`
	ExcludedKinds []string    `json:"excludedKinds,omitempty"`

	Plan plan.Plan `json:"-"`
	Harm plan.Harm `json:"-"`
	// Sampled has the properties of the sampled entities, before any rule is applied.
	Sampled *schema.Schema `json:"-"`
	// Matches are the patterns that are known to match something.
	Matches schema.Matches `json:"-"`
	// OfRules is the subset of Warnings about patterns that matched nothing, and about values that would be withheld.
	OfRules []string `json:"-"`
}

// Estimate checks a request for one table as Submit would, and writes nothing.
func (g *Gate) Estimate(ctx context.Context, request plan.Request) (*Estimate, error) {
	c, err := g.checkRun(ctx, request, true)
	if err != nil {
		return nil, err
	}
	p := c.plan
	e := &Estimate{DryRun: true, Table: c.in.Table.Ref.String(), Mode: p.Mode, Plan: p, Harm: c.harmed, Assumptions: []string{ListPrices}}
	e.Warnings = append(append([]string{}, c.in.Request.Warnings...), p.Warnings...)
	if p.Choice == plan.Nothing {
		return e, nil
	}
	if p.Choice == plan.ByExport {
		return e, g.estimateComparison(ctx, c, e)
	}
	m, head, err := c.measure(ctx, e)
	if err != nil {
		return nil, err
	}
	profile, rules, err := g.tryRules(ctx, c, head, &e.Matches)
	if err != nil {
		return nil, err
	}
	survey := schema.NewSurvey()
	if err := sample.Observe(survey, head.Pages...); err != nil {
		return nil, err
	}
	e.Sampled = schema.Extend(nil, survey, nil)
	columns := schema.Extend(c.destination.Columns, profile, rules)
	added, _ := warehouse.Differences(c.destination.Columns.Table(), columns.Table())
	m.NeedsColumns = len(added) > 0
	m.Workers = int64(cmp.Or(request.Parallelism, g.Config.Parallelism))
	used, assumptions := p.Usage(m, c.in.Table)
	if note := c.in.Traits.UnpricedNote; note != "" {
		used.BilledReads, assumptions = 0, append(assumptions, note)
	} else if p.Publishes && p.Covers.IsWhole() {
		var more []string
		if e.Bill, more, err = c.bill(m, head, columns); err != nil {
			return nil, err
		}
		assumptions = append(assumptions, more...)
	}
	e.Entities, e.BilledReads, e.BigQueryBytes, e.Dollars = m.Entities, used.BilledReads, used.BigQueryBytes, used.Dollars()
	e.Assumptions = append(e.Assumptions, assumptions...)
	if p.TakesFingerprint() && m.Entities < plan.HeadEntities {
		e.Assumptions = append(e.Assumptions, "Each sync finds a change. A sync of a kind this small costs nothing in BigQuery when it finds none.")
	}
	e.OfRules = p.Unmatched(e.Matches, "a sample of the kind")
	for _, w := range profile.Withheld() {
		e.OfRules = append(e.OfRules, fmt.Sprintf("In a sample, a value of property %.400q is withheld because %s.", w.Path, w.Reason))
	}
	e.Warnings = append(e.Warnings, e.OfRules...)
	return e, nil
}

// measure returns the size of what the plan covers, and the entities that it sampled.
func (c *checked) measure(ctx context.Context, e *Estimate) (m plan.Measure, head *sample.Head, err error) {
	namespaces, err := sample.Resolve(ctx, c.reader, c.plan.Scope())
	if err != nil {
		return m, nil, err
	}
	parts := c.plan.Parts(namespaces)
	if m.TableRows, m.TableBytes = c.destination.Target.Rows, c.destination.Target.Bytes; c.plan.Choice == plan.OneKey {
		m.Entities, parts[0].End = 1, ""
	} else if m.Entities, err = c.countOrGuess(ctx, e, parts); err != nil {
		return m, nil, err
	}
	if m.Namespaces = int64(len(parts)); c.plan.Choice == plan.ByStamps {
		if err := c.countStamps(ctx, &m, namespaces); err != nil {
			return m, nil, err
		}
	}
	sampled := sizeSample
	if c.plan.IsUndecided() {
		sampled = stampSample
	}
	if head, err = sample.ReadHead(ctx, c.reader, parts, sampled, sizeSampleNamespaces); err != nil {
		return m, nil, err
	}
	entities, bytes := head.Size()
	m.EntityBytes = int64(bytes / max(1, entities))
	return m, head, nil
}

// countStamps sets m.Unstamped and m.Restamped. It leaves them unchanged if the property's index is too large to count.
func (c *checked) countStamps(ctx context.Context, m *plan.Measure, namespaces []string) error {
	field, published := c.plan.Stamp, c.in.Table.Published
	stamped, err := sample.CountStamped(ctx, c.reader, namespaces, field, nil, countLimit)
	if err == nil && stamped < countLimit {
		m.Unstamped = max(0, m.Entities-stamped)
	}
	if err == nil && c.destination.Columns.TypeOf(field) == bigquery.TimestampFieldType {
		var later int64
		if later, err = sample.CountStamped(ctx, c.reader, namespaces, field, published.SyncedAt, countLimit); err == nil {
			m.Restamped = &later
		}
	}
	if errors.Is(err, source.ErrCannotCount) {
		return nil
	}
	return err
}

func (c *checked) countOrGuess(ctx context.Context, e *Estimate, parts []source.Part) (int64, error) {
	size := sample.Size(ctx, c.reader, c.plan.Scope())
	if c.plan.Keys == nil && (size.Entities >= countLimit || !c.in.Traits.Queries) {
		e.Assumptions = append(e.Assumptions, "The size is from the source's statistics, which may be a day or two old.")
		return size.Entities, nil
	}
	count, err := sample.Count(ctx, c.reader, parts, countLimit)
	if errors.Is(err, source.ErrCannotCount) || count >= countLimit {
		e.Assumptions = append(e.Assumptions, "There are too many entities to count, so the figures are lower bounds.")
		return max(count, countLimit), nil
	}
	return count, err
}

// tryRules profiles a sample under the plan's rules, and records in found the patterns that match something. It reads a larger sample only
// if one of the request's patterns matches nothing in head.
func (g *Gate) tryRules(ctx context.Context, c *checked, head *sample.Head, found *schema.Matches) (*schema.Profile, *schema.Rules, error) {
	rules, err := c.plan.Settings.Rules()
	if err != nil {
		return nil, nil, err
	}
	profile := schema.NewProfile(rules.WithKey(g.Config.HashKey.Bytes()))
	note := func() {
		*found = found.With(profile.Matches()).With(rules.MatchesIn(schema.Extend(nil, profile, rules)))
	}
	*found = c.in.Table.Published.Matches.With(rules.MatchesIn(c.destination.Columns))
	if err := cmp.Or(sample.ObserveDeclared(c.reader, profile), sample.Observe(profile, head.Pages...)); err != nil {
		return nil, nil, err
	}
	note()
	given := c.in.Request.Change().Values.Spec().Matchable()
	if c.in.Request.File != nil {
		given = c.plan.Watched
	}
	if missing := given.Combine(*found, table.Subtract); missing.Differing(schema.Matches{}) != "" {
		err = sample.Profile(ctx, g.Slots, c.reader, c.plan.Scope(), profile)
		note()
	}
	return profile, rules, err
}
