package rowenc

import (
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// An Encoder writes the rows of one Plan. It is for one goroutine.
type Encoder struct {
	// Watcher, if there is one, sees each entity once the restrictions have been applied.
	Watcher *stamp.Watcher

	plan     *Plan
	readTime uint64
	filter   *redact.Filter
	guard    *guard // nil if no property is guarded
	reader   wire.Reader
	profile  *schema.Profile
	tally    tally
	fits     []int64 // how many values fitted each provisional column, by column.ballot

	// The state of the current entity.
	needsColumns bool
	contests     bool          // a value does not fit a provisional column
	spills       bool          // reasons has an entry that is not zero
	reasons      []reason      // why each top-level property overflows, if it does
	spilled      []*wire.Value // the properties that overflow, sorted by name
	overflowing  []*wire.Value // spilled, without what is guarded

	// Memory reused between entities.
	trays  []tray // by level
	sorted []*wire.Value
	key    wire.Key
	text   []byte
	opener opener
}

// NewEncoder returns an encoder of rows that were read at readTime.
func (p *Plan) NewEncoder(readTime time.Time) *Encoder {
	e := &Encoder{plan: p, readTime: uint64(readTime.UnixMicro()), trays: make([]tray, p.levels)}
	e.filter, e.fits = p.rules.NewFilter(&e.tally.matches), make([]int64, 1+p.ballots)
	if filter := schema.NewGuard(p.options.Guarded); filter != nil {
		e.guard = &guard{filter: filter}
	}
	return e
}

// Append appends the staging row of an EntityResult message to dst. If the entity needs a new or a changed
// column, the row is only an OpNeedsColumns marker, and the entity is added to Profile for schema.Extend.
// The only error is for malformed bytes, and dst is then returned unchanged.
func (e *Encoder) Append(dst, entityResult []byte) ([]byte, error) {
	r, tags := &e.reader, &e.plan.system
	entityResult, err := e.filter.Apply(entityResult)
	if err != nil {
		return dst, err
	}
	if err := r.Read(entityResult); err != nil {
		return dst, err
	}
	e.Watcher.See(r)
	if r.Inflate(); e.guard != nil {
		e.guard.entity, e.guard.withheld, e.guard.gone = entityResult, nil, nil
	}
	e.needsColumns, e.contests, e.spills, e.opener.total = false, false, false, 0
	e.reasons = slices.Grow(e.reasons[:0], len(r.Root.Items))[:len(r.Root.Items)]
	clear(e.reasons)

	limit := len(dst) + maxRowBytes
	dst = e.appendIdentity(dst, r.Key.Namespace, r.Key.Path)
	marker := len(dst)
	members := r.Members(&r.Root)
	dst = appendMoment(appendVersion(dst, tags.version, tags.updated, r), tags.created, r.Created)
	head := len(dst)
	dst = e.appendMembers(dst, e.plan.top, members)
	if e.needsColumns || e.contests {
		e.observe(members)
	}
	if e.needsColumns {
		e.tally.needsColumns++
		return appendVarint(dst[:marker], tags.op, OpNeedsColumns), nil
	}
	if dst = e.appendOverflow(dst); len(dst) > limit {
		dst = e.appendOutsize(dst[:head], members, limit-head)
	}
	e.count()
	return appendVarint(dst, tags.op, OpRow), nil
}

// count adds the current row to the report.
func (e *Encoder) count() {
	key := &e.reader.Key
	for _, v := range e.spilled {
		if e.guard == nil || !slices.Contains(e.guard.gone, v.Name) {
			e.tally.overflows.add(v.Name.Text, reasonTexts[e.reasons[v.Top]], key)
		}
	}
	if e.filter != nil {
		for _, w := range e.filter.Withheld {
			e.tally.withheld.add([]byte(w.Path), w.Reason.String(), key)
		}
	}
	if e.guard != nil {
		for _, name := range e.guard.withheld {
			e.tally.withheld.add(name.Text, ReasonProtected, key)
		}
	}
}

// AppendDelete appends the OpDelete marker of a complete key to dst.
func (e *Encoder) AppendDelete(dst []byte, key *datastorepb.Key) []byte {
	dst = e.appendIdentity(dst, []byte(key.GetPartitionId().GetNamespaceId()), keypath.Elements(key))
	return appendVarint(dst, e.plan.system.op, OpDelete)
}

// Profile returns the profile of the entities that need new columns or do not
// fit provisional ones. It is nil if there have been none.
func (e *Encoder) Profile() *schema.Profile { return e.profile }

// Report returns what the encoder has met so far.
func (e *Encoder) Report() (r Report) {
	t := &e.tally
	met := Report{
		NeedNewColumns: t.needsColumns, Profiled: e.profile != nil, Fits: e.fits[1:],
		Overflows: t.overflows.list(), Withheld: t.withheld.list(), HoldsJSON: t.holdsJSON, Matches: t.matches,
	}
	if e.filter != nil {
		met.Excluded, met.Hashed = e.filter.Dropped(), e.filter.Hashed()
	}
	r.Merge(met)
	return r
}

// appendIdentity appends the columns that markers have as well as rows.
func (e *Encoder) appendIdentity(dst, namespace []byte, path []wire.Element) []byte {
	tags := &e.plan.system
	dst = appendKeyText(dst, tags.key, path)
	dst, start := wire.Begin(dst, tags.order)
	dst = wire.End(keypath.AppendOrder(dst, path), start)
	dst = wire.AppendBytes(dst, tags.namespace, namespace)
	if len(path) > 1 {
		dst = appendKeyText(dst, tags.parent, path[:len(path)-1])
	}
	if last := &path[len(path)-1]; len(last.Name) > 0 {
		dst = wire.AppendBytes(dst, tags.name, last.Name)
	} else {
		dst = appendVarint(dst, tags.id, uint64(last.ID))
	}
	return appendVarint(dst, tags.timestamp, e.readTime)
}

// observe adds the current entity to the profile. It skips the members whose columns Extend cannot
// change, such as JSON ones, because those would make the profile largest.
func (e *Encoder) observe(members []wire.Value) {
	if e.profile == nil {
		e.profile = schema.NewProfile(nil)
	}
	top := e.plan.top
	for i := range members {
		v := &members[i]
		if slot := top.slot(v.Name); slot < 0 && top.open || slot > 0 && top.columns[slot-1].kind != wire.Odd {
			e.profile.ObserveMember(&e.reader, v)
		}
	}
}
