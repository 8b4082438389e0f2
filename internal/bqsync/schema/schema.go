// Package schema decides which BigQuery columns hold which Datastore
// properties.
//
// A Profile gathers what entities hold, and Extend turns it into columns. New
// columns are provisional: a later Extend may still reshape them. Once they
// are Published they keep their name and type, except that INTEGER widens to
// FLOAT. Nothing here changes a Schema in place, so schemas may be shared.
package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

const formatVersion = 2

// A Schema lists a table's property columns. Nil and zero both mean none yet.
type Schema struct{ Level }

// A Level is the top of a table or the inside of a RECORD.
type Level struct {
	Fields []*Column `json:"fields,omitempty"`
	// Vacant lists properties that have held only empty embedded entities. A
	// RECORD needs a field, so they go to overflow until they have one.
	Vacant []string `json:"vacant,omitempty"`
	// Foreign lists the columns that a user added, whose names are taken.
	Foreign []string `json:"foreign,omitempty"`
	// Namesakes has the policies of the foreign columns, by case-folded name. A property whose
	// column would have had one of those names gets the same policies.
	Namesakes map[string]Policies `json:"namesakes,omitempty"`
	// Former lists columns that the table still has but that are being
	// inferred afresh. Their properties get the same names again.
	Former []*Column `json:"former,omitempty"`
	// Earlier lists columns that have been removed from the table. If their property
	// returns, its column gets the same name and policies again.
	Earlier []*Column `json:"earlier,omitempty"`
	// Closed means that a limit was reached, and new properties go to overflow.
	// Nothing at all changes inside a closed RECORD.
	Closed bool `json:"closed,omitempty"`

	// System has the policies of the system columns. Only the top level has it.
	System map[string]Policies `json:"system,omitempty"`
	// lacksCreated marks a schema that was stored in format 1, whose staging table has no ColCreated.
	lacksCreated bool
}

// A Column holds one property, or one segment of dotted names.
type Column struct {
	Name        string             `json:"name"`
	Property    string             `json:"property"`
	Type        bigquery.FieldType `json:"type"`
	Form        Form               `json:"form,omitempty"`
	Repeated    bool               `json:"repeated,omitempty"`
	Provisional bool               `json:"provisional,omitempty"`
	// Policies on a record are for each of its leaves.
	Policies Policies `json:"policies,omitempty"`
	Level
}

// A Form tells apart columns that have the same BigQuery type but hold different things.
type Form string

// The forms, as they appear in descriptions.
const (
	FormKey    Form = "key"          // a STRING that holds keys
	FormPoint  Form = "geo point"    // a RECORD of PointLat and PointLong
	FormRuled  Form = "by json rule" // JSON because the json rules match it
	FormHashed Form = "hashed"       // a STRING because the hash rules match it
	FormExact  Form = "exact"        // a NUMERIC for whole numbers that can be too large for an INTEGER
)

// The fields of a geo point.
const (
	PointLat  = "lat"
	PointLong = "long"
)

var kindTypes = [wire.Array]struct {
	typ  bigquery.FieldType
	form Form
}{
	wire.String:   {typ: bigquery.StringFieldType},
	wire.KeyValue: {bigquery.StringFieldType, FormKey},
	wire.Integer:  {typ: bigquery.IntegerFieldType},
	wire.Double:   {typ: bigquery.FloatFieldType},
	wire.Time:     {typ: bigquery.TimestampFieldType},
	wire.Bool:     {typ: bigquery.BooleanFieldType},
	wire.Blob:     {typ: bigquery.BytesFieldType},
	wire.Entity:   {typ: bigquery.RecordFieldType},
	wire.Point:    {bigquery.RecordFieldType, FormPoint},
}

// Kind returns the kind of value that c is for, or wire.Odd if there is none,
// as for JSON.
func (c *Column) Kind() wire.Kind {
	if c.Type == bigquery.StringFieldType && c.Form == FormHashed {
		return wire.String
	}
	if c.Type == bigquery.NumericFieldType && c.Form == FormExact {
		return wire.Integer
	}
	for kind, t := range kindTypes {
		if t.typ == c.Type && t.form == c.Form {
			return wire.Kind(kind)
		}
	}
	return wire.Odd
}

// Family returns the kinds of value that can share a column with k.
func Family(k wire.Kind) wire.Kinds {
	for _, family := range [...]wire.Kinds{1<<wire.Integer | 1<<wire.Double, 1<<wire.String | 1<<wire.KeyValue} {
		if family.Has(k) {
			return family
		}
	}
	return 1 << k
}

// Widens reports whether a published column may change from one type to the other and keep its values.
func Widens(from, to bigquery.FieldType) bool {
	return from == bigquery.IntegerFieldType && to == bigquery.FloatFieldType
}

// WidensFor returns the kinds of value that make c widen to their own type.
func (c *Column) WidensFor() (kinds wire.Kinds) {
	for kind, t := range kindTypes {
		if Widens(c.Type, t.typ) {
			kinds |= 1 << kind
		}
	}
	return kinds
}

// Top returns the top level, which is empty if s is nil.
func (s *Schema) Top() Level {
	if s == nil {
		return Level{}
	}
	return s.Level
}

// PathOf returns the names of the columns that lead to a property, which may be dotted, or nil if it has no column.
func (s *Schema) PathOf(property string) (path []string) {
	for _, c := range s.columnsTo(property) {
		path = append(path, c.Name)
	}
	return path
}

// PropertyAt is the inverse of PathOf, with dots between the names.
func (s *Schema) PropertyAt(path string) (property string) {
	level := s.Top().Fields
	for name := range strings.SplitSeq(path, ".") {
		c := byName(level)[foldCase(name)]
		if c == nil {
			return join(property, name) // a field of a geo point
		}
		property, level = join(property, c.Property), c.Fields
	}
	return property
}

// TypeOf returns the type of a property's column, or "" if it has none.
func (s *Schema) TypeOf(property string) bigquery.FieldType {
	if c := s.column(property); c != nil {
		return c.Type
	}
	return ""
}

// Timestamps lists the dotted paths of the properties whose column is a TIMESTAMP
// that does not repeat, and is not inside a record that does.
func (s *Schema) Timestamps() []string { return timestampsIn("", s.Top().Fields) }

func timestampsIn(parent string, columns []*Column) (properties []string) {
	for _, c := range columns {
		switch {
		case c.Repeated:
		case c.Type == bigquery.TimestampFieldType:
			properties = append(properties, join(parent, c.Property))
		default:
			properties = append(properties, timestampsIn(join(parent, c.Property), c.Fields)...)
		}
	}
	return properties
}

func (s *Schema) column(property string) *Column {
	if columns := s.columnsTo(property); columns != nil {
		return columns[len(columns)-1]
	}
	return nil
}

func (s *Schema) columnsTo(property string) (columns []*Column) {
	level := s.Top().Fields
	for part := range strings.SplitSeq(property, ".") {
		i := slices.IndexFunc(level, func(c *Column) bool { return c.Property == part })
		if i < 0 {
			return nil
		}
		columns, level = append(columns, level[i]), level[i].Fields
	}
	return columns
}

// Published returns s with no column provisional.
func (s *Schema) Published() *Schema {
	published := &Schema{s.Top().clone()}
	published.Earlier = published.protectedAndGone()
	published.walk("", func(c *Column, _ string) { c.Provisional, c.Earlier = false, c.protectedAndGone() })
	return published
}

// Forget returns the base from which Extend infers every column afresh. It
// keeps foreign columns and names, so that Onto leaves a user's descriptions
// and policy tags with the same properties, and drops the columns that are gone.
func (s *Schema) Forget() *Schema { return &Schema{s.Top().clone().forgotten()} }

func (l Level) forgotten() Level {
	return Level{Foreign: l.Foreign, Namesakes: l.Namesakes, Former: slices.Concat(l.Fields, l.Former), Earlier: l.Earlier, System: l.System}
}

func (l Level) clone() Level {
	l.lacksCreated = false
	l.Fields, l.Former = cloneColumns(l.Fields), cloneColumns(l.Former)
	l.Vacant, l.Foreign = slices.Clone(l.Vacant), slices.Clone(l.Foreign)
	return l
}

func cloneColumns(columns []*Column) (clones []*Column) {
	for _, c := range columns {
		clone := *c
		clone.Level = c.clone()
		clones = append(clones, &clone)
	}
	return clones
}

// walk visits every column, parents first, with its dotted path of names.
func (l *Level) walk(parent string, visit func(c *Column, path string)) {
	for _, c := range l.Fields {
		path := join(parent, c.Name)
		visit(c, path)
		c.walk(path, visit)
	}
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

func byName(columns []*Column) map[string]*Column {
	index := make(map[string]*Column, len(columns))
	for _, c := range columns {
		index[foldCase(c.Name)] = c
	}
	return index
}

func byLabel(columns []*Column) map[string]*Column {
	index := make(map[string]*Column, len(columns))
	for _, c := range columns {
		index[Label(c.Property)] = c
	}
	return index
}

type storedSchema struct {
	Format int `json:"format"`
	Level
}

// MarshalJSON adds the format version.
func (s Schema) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedSchema{formatVersion, s.Level})
}

// UnmarshalJSON refuses a format that a later release wrote.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var stored storedSchema
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Format > formatVersion {
		return fmt.Errorf("the schema has format %d, and this release reads up to %d", stored.Format, formatVersion)
	}
	s.Level, s.lacksCreated = stored.Level, stored.Format < 2
	return nil
}
