package schema

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// A Profile counts the types of value met at each path. It holds no values,
// and its size is bounded. It is for one goroutine.
type Profile struct {
	// Weight is how many entities each one that is observed stands for. Zero is one.
	Weight uint32

	rules    *Rules
	filter   *redact.Filter
	probe    *redact.Filter // set in a survey, to find the values that restrictions could not inspect
	reader   *wire.Reader
	root     node
	matches  Matches
	members  []Member
	withheld []redact.Withholding
	grown    int // bytes added since it was last trimmed
}

// A node is what has been met at one path.
type node struct {
	votes   [wire.Array]uint32 // how many values of each kind
	members uint64             // how many members the entities among them had
	lone    wire.Kinds         // met outside an array
	listed  wire.Kinds         // met in an array
	spread  wire.Kinds         // met in parallel arrays, which become records at a higher level
	hinted  wire.Kinds         // named by statistics
	// crowded means that names were dropped to bound the profile: some of them at the root, and all of them at any other node.
	crowded  bool
	keyed    bool // a name in it is data, such as an email address
	exact    bool // the source declares integers here that can be too large for an INTEGER
	children map[string]*node
}

// NewProfile returns an empty profile of what r lets through.
func NewProfile(r *Rules) *Profile {
	p := &Profile{rules: r}
	p.filter = r.NewFilter(&p.matches)
	return p
}

// A Member is a name inside a dotted path.
type Member struct{ Parent, Name string }

// NewSurvey returns a survey, which is a profile that applies no rules and also
// lists Members. Any rules can be tried on those later.
func NewSurvey() *Profile {
	const listed = 5000
	p := new(Profile)
	p.filter = redact.New(func(parent, name string) redact.Verdict {
		isFull := len(p.members) >= listed
		if !isFull {
			p.members = append(p.members, Member{parent, name})
		}
		return redact.Verdict{Raw: true, Clear: isFull}
	}, nil)
	p.probe = redact.New(func(_, _ string) redact.Verdict { return redact.Verdict{} }, nil)
	return p
}

// Members returns the first names that a survey has met, including those inside strings and blobs.
func (p *Profile) Members() []Member { return p.members }

// Observe adds an EntityResult message.
func (p *Profile) Observe(entityResult []byte) error {
	if p.reader == nil {
		p.reader = new(wire.Reader)
	}
	if _, err := p.probe.Apply(entityResult); err != nil {
		return err
	}
	entityResult, err := p.filter.Apply(entityResult)
	if err != nil {
		return err
	}
	if err := p.reader.Read(entityResult); err != nil {
		return err
	}
	p.noteWithheld()
	members := p.reader.Members(&p.reader.Root)
	for i := range members {
		p.ObserveMember(p.reader, &members[i])
	}
	return nil
}

func (p *Profile) noteWithheld() {
	const listed = 20
	filter := cmp.Or(p.probe, p.filter)
	if filter == nil {
		return
	}
	for _, w := range filter.Withheld {
		if len(p.withheld) < listed && !slices.Contains(p.withheld, w) {
			p.withheld = append(p.withheld, w)
		}
	}
}

// Withheld lists the first values that Observe has withheld. For a survey, they are those that rules might withhold.
func (p *Profile) Withheld() []redact.Withholding { return p.withheld }

// Matches returns the restrictions that matched in what Observe and Hint were given.
func (p *Profile) Matches() Matches { return p.matches }

// ObserveMember adds one of the top-level members of the entity that r holds.
func (p *Profile) ObserveMember(r *wire.Reader, v *wire.Value) {
	p.observe(r, &p.root, v, 1)
	p.bound()
}

func (p *Profile) observe(r *wire.Reader, parent *node, v *wire.Value, depth int) {
	kinds := v.Kinds() & wire.Typed
	if kinds == 0 {
		return
	}
	n := parent.children[string(v.Name.Text)]
	if n == nil {
		if n = p.add(parent, string(v.Name.Text)); n == nil {
			return
		}
	}
	elements := r.Elements(v)
	if elements == nil {
		n.lone |= kinds
		if v.Is(wire.Spread) {
			n.spread |= kinds
		}
		p.vote(r, n, v, depth)
		return
	}
	n.listed |= kinds
	for i := range elements {
		if wire.Typed.Has(elements[i].Kind) {
			p.vote(r, n, &elements[i], depth)
		}
	}
}

func (p *Profile) vote(r *wire.Reader, n *node, v *wire.Value, depth int) {
	weight := max(1, p.Weight)
	n.votes[v.Kind] = addVotes(n.votes[v.Kind], weight)
	n.exact = n.exact || v.Meaning == wire.MeaningExactNumber
	if v.Kind != wire.Entity || depth >= MaxDepth {
		return
	}
	for i := range v.Items {
		n.keyed = n.keyed || !v.Items[i].Empty() && v.Items[i].Name.IsData()
	}
	members := r.Members(v)
	n.members += uint64(len(members)) * uint64(weight)
	for i := range members {
		p.observe(r, n, &members[i], depth+1)
	}
}

func addVotes(a, b uint32) uint32 { return uint32(min(uint64(a)+uint64(b), math.MaxUint32)) }

// add returns parent's child of that name, or nil if it has too many to list.
func (p *Profile) add(parent *node, name string) *node {
	if n := parent.children[name]; n != nil {
		return n
	}
	if parent != &p.root && (parent.crowded || len(parent.children) >= MaxRecordFields) {
		parent.crowd()
		return nil
	}
	if parent.children == nil {
		parent.children = make(map[string]*node)
	}
	n := new(node)
	parent.children[name] = n
	p.grown += len(name) + typicalNodeBytes
	return n
}

func (n *node) crowd() { n.crowded, n.children = true, nil }

// Merge adds other, which may be nil, to p. The order of merges does not
// matter, unless the profile outgrows MaxProfileBytes with nested names.
func (p *Profile) Merge(other *Profile) {
	if other != nil {
		p.merge(&p.root, &other.root)
		p.bound()
	}
}

func (p *Profile) merge(n, other *node) {
	for kind, votes := range other.votes {
		n.votes[kind] = addVotes(n.votes[kind], votes)
	}
	n.members += other.members
	n.lone |= other.lone
	n.listed |= other.listed
	n.spread |= other.spread
	n.hinted |= other.hinted
	n.keyed, n.exact = n.keyed || other.keyed, n.exact || other.exact
	if n.crowded = n.crowded || other.crowded; n.crowded && n != &p.root {
		n.crowd()
	}
	for name, theirs := range other.children {
		if ours := p.add(n, name); ours != nil {
			p.merge(ours, theirs)
		}
	}
}

// statisticsKinds maps the property types in Datastore's statistics. NULL and
// User are missing because they give no column type.
var statisticsKinds = map[string]wire.Kind{
	"String": wire.String, "Text": wire.String, "BlobKey": wire.String, "Category": wire.String,
	"Email": wire.String, "IM": wire.String, "Link": wire.String, "PhoneNumber": wire.String,
	"PostalAddress": wire.String, "Integer": wire.Integer, "Rating": wire.Integer, "Float": wire.Double,
	"Boolean": wire.Bool, "Date/Time": wire.Time, "Blob": wire.Blob, "ShortBlob": wire.Blob,
	"Key": wire.KeyValue, "GeoPt": wire.Point,
}

// Hint adds a row of Datastore's statistics. It decides a property's type only
// if no value of that property is observed.
func (p *Profile) Hint(property, statisticsPropertyType string) {
	kind, ok := statisticsKinds[statisticsPropertyType]
	if p.rules.Restricts() {
		p.rules.note(&p.matches, "", property)
	}
	if property == "" || p.rules.Excludes(property) || !ok {
		return
	}
	n, path := &p.root, segments(property)
	for i, name := range path[:min(len(path), MaxDepth)] {
		if n = p.add(n, name); n == nil {
			break
		}
		if i == len(path)-1 {
			n.hinted |= 1 << kind
		} else {
			n.hinted |= 1 << wire.Entity
		}
	}
	p.bound()
}

func segments(property string) []string {
	if wire.Dotted([]byte(property)) {
		return strings.Split(property, ".")
	}
	return []string{property}
}

func (n *node) seen() wire.Kinds { return n.lone | n.listed }

// count returns how many values of the given kinds were met.
func (n *node) count(kinds wire.Kinds) (total uint64) {
	for kind, votes := range n.votes {
		if kinds.Has(wire.Kind(kind)) {
			total += uint64(votes)
		}
	}
	return total
}
