package wire

// A Kind is the type of a value.
type Kind uint8

// The kinds before Array each have a column type.
const (
	String Kind = iota
	KeyValue
	Integer
	Double
	Time
	Bool
	Blob
	Entity
	Point
	Array
	Null
	Odd // no column type holds it
)

// Kinds is a set of kinds.
type Kinds uint16

// Typed is the set of kinds that have a column type.
const Typed Kinds = 1<<Array - 1

// Has reports whether k is in the set.
func (s Kinds) Has(k Kind) bool { return s&(1<<k) != 0 }

// The meanings that change how a value is read. Others leave its type alone.
const (
	meaningDate  = 7
	meaningPoint = 21
	meaningZlib  = 22

	// MeaningExactNumber marks a string that holds a decimal number which
	// neither an integer nor a double holds exactly.
	MeaningExactNumber = 1001
	// MeaningTextTime marks a timestamp that its source holds as the text that AppendText gives.
	MeaningTextTime = 1002
)

// The range of a timestamp, in Datastore and BigQuery alike: years 1 to 9999.
const (
	minSeconds = -62135596800
	maxSeconds = 253402300799
)

// OwnKeyName names the member that holds an embedded entity's own key.
const OwnKeyName = "__key__"

// A Value is a property, an array element, or a record made of dotted names.
// It is valid until its Reader's next Read.
type Value struct {
	Name  *Name   // the property that holds it
	Bytes []byte  // a string, a blob, or the Key message of a key or an entity
	Items []Value // an array's elements or an entity's members, in no set order
	Num   uint64  // a bool, an integer, microseconds, or the bits of a double or latitude
	Long  uint64  // the bits of a longitude

	Top     int32 // the index of the top-level property that it is part of
	Meaning int32
	Kind    Kind // what it stands for, given its meaning
	Stored  Kind // what Datastore sent
	Flags   Flags
}

// Flags say how a Value was stored, and what the Reader has done to it.
type Flags uint16

const (
	// Unindexed is Datastore's exclude_from_indexes.
	Unindexed Flags = 1 << iota
	// OwnKey marks the member that stands for an embedded entity's key.
	OwnKey
	// Folded marks a record made of dotted names.
	Folded
	// Parallel marks a Folded record whose members are all arrays.
	Parallel
	// Spread marks a member that was taken out of a parallel array.
	Spread
	// Clashed marks a top-level property in which two names have the same path, and the Root that has such a property.
	Clashed
	// Inflated marks a zlib blob whose stored bytes have moved to Items[0].
	Inflated
	// BadZlib and HugeZlib mark a zlib blob that stays as stored.
	BadZlib
	HugeZlib

	dotted // a member's name has dots to fold
)

// Is reports whether v has any of the flags.
func (v *Value) Is(f Flags) bool { return v.Flags&f != 0 }

// IsZlib reports whether v is a blob that its meaning says is compressed.
func (v *Value) IsZlib() bool { return v.Meaning == meaningZlib && v.Kind == Blob }

// Empty reports whether v is null or [], which rows treat as absent.
func (v *Value) Empty() bool {
	return v.Kind == Null || v.Kind == Array && len(v.Items) == 0
}

// Kinds returns the kinds of v's elements if it is an array, or else its own.
func (v *Value) Kinds() Kinds {
	if v.Kind != Array {
		return 1 << v.Kind
	}
	var kinds Kinds
	for i := range v.Items {
		kinds |= 1 << v.Items[i].Kind
	}
	return kinds
}

// InRange reports whether a Time is one that a timestamp can hold.
func (v *Value) InRange() bool {
	micros := int64(v.Num)
	return micros >= minSeconds*1e6 && micros < (maxSeconds+1)*1e6
}

// An arena hands out slices that stay in place until reset.
type arena[T any] struct{ chunk []T }

// take returns n items, which it does not clear.
func (a *arena[T]) take(n int) []T {
	used := len(a.chunk)
	if cap(a.chunk)-used < n {
		a.chunk, used = make([]T, 0, max(n, 2*cap(a.chunk), 32)), 0
	}
	a.chunk = a.chunk[:used+n]
	return a.chunk[used : used+n : used+n]
}

// reset makes the memory available again. It lets the memory go if a very large entity has grown it past keep items.
func (a *arena[T]) reset(keep int) {
	if cap(a.chunk) > keep {
		a.chunk = nil
	}
	a.chunk = a.chunk[:0]
}
