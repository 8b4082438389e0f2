package rowenc

import (
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// An Encoder writes the rows of one Plan. It is for one goroutine.
type Encoder struct {
	plan     *Plan
	readTime uint64
	reader   wire.Reader
	profile  *schema.Profile
	tally    tally

	// The state of the entity at hand.
	needsColumns bool
	reasons      []reason      // why each top-level property overflows, if it does
	spilled      []*wire.Value // those that do, by name

	// Memory reused between entities.
	trays  []tray // by level
	sorted []*wire.Value
	key    wire.Key
	text   []byte
}

// NewEncoder returns an encoder of rows that were read at readTime.
func (p *Plan) NewEncoder(readTime time.Time) *Encoder {
	e := &Encoder{plan: p, readTime: uint64(readTime.UnixMicro()), trays: make([]tray, p.levels)}
	if p.rules.HasExclude() {
		e.reader.Exclude = func(parent, name string) bool {
			excluded := p.rules.ExcludesMember(parent, name)
			if excluded {
				e.tally.exclude(parent, name)
				p.rules.NoteExcluded(&e.tally.matches, parent, name)
			}
			return excluded
		}
	}
	return e
}

// Append appends the staging row of an EntityResult message to dst. If
// extending the schema would give the entity a better home, the row is only an
// OpNeedsColumns marker, and Profile gains what Extend needs. Only malformed bytes
// are an error, and then dst is returned as it was.
func (e *Encoder) Append(dst, entityResult []byte) ([]byte, error) {
	r, tags := &e.reader, &e.plan.system
	if err := r.Read(entityResult); err != nil {
		return dst, err
	}
	r.Inflate()
	e.needsColumns = false
	e.reasons = slices.Grow(e.reasons[:0], len(r.Root.Items))[:len(r.Root.Items)]
	clear(e.reasons)

	limit := len(dst) + maxRowBytes
	dst = e.appendIdentity(dst, r.Key.Namespace, r.Key.Path)
	marker := len(dst)
	members := r.Members(&r.Root)
	dst = appendVersion(dst, tags.version, tags.updated, r)
	head := len(dst)
	dst = e.appendMembers(dst, e.plan.top, members)
	if e.needsColumns {
		e.observe(members)
		return appendVarint(dst[:marker], tags.op, OpNeedsColumns), nil
	}
	if dst = e.appendOverflow(dst); len(dst) > limit {
		dst = e.appendOutsize(dst[:head], members, limit-head)
	}
	for _, v := range e.spilled {
		e.tally.overflow(v.Name.Text, e.reasons[v.Top], &r.Key)
	}
	return appendVarint(dst, tags.op, OpRow), nil
}

// AppendDelete appends the OpDelete marker of a complete key to dst.
func (e *Encoder) AppendDelete(dst []byte, key *datastorepb.Key) []byte {
	dst = e.appendIdentity(dst, []byte(key.GetPartitionId().GetNamespaceId()), keypath.Elements(key))
	return appendVarint(dst, e.plan.system.op, OpDelete)
}

// Profile returns what the entities that need new columns hold, or nil if there are none.
func (e *Encoder) Profile() *schema.Profile { return e.profile }

// Report returns what the encoder has met so far.
func (e *Encoder) Report() Report { return e.tally.report() }

// appendIdentity appends the columns that markers have as well as rows.
func (e *Encoder) appendIdentity(dst, namespace []byte, path []wire.Element) []byte {
	tags := &e.plan.system
	dst = appendKeyText(dst, tags.key, path)
	dst, start := begin(dst, tags.order)
	dst = end(keypath.AppendOrder(dst, path), start)
	dst = appendBytes(dst, tags.namespace, namespace)
	if len(path) > 1 {
		dst = appendKeyText(dst, tags.parent, path[:len(path)-1])
	}
	if last := &path[len(path)-1]; len(last.Name) > 0 {
		dst = appendBytes(dst, tags.name, last.Name)
	} else {
		dst = appendVarint(dst, tags.id, uint64(last.ID))
	}
	return appendVarint(dst, tags.timestamp, e.readTime)
}

// observe profiles an entity that needs new columns. It leaves out the members that Extend
// can do nothing for, which are where a profile would grow largest.
func (e *Encoder) observe(members []wire.Value) {
	e.tally.needsColumns++
	if e.profile == nil {
		e.profile = schema.NewProfile(e.plan.rules)
	}
	top := e.plan.top
	for i := range members {
		v := &members[i]
		if slot := top.slot(v.Name); slot < 0 && top.open || slot > 0 && top.columns[slot-1].kind != wire.Odd {
			e.profile.ObserveMember(&e.reader, v)
		}
	}
}
