package entityproto

import (
	"errors"
	"fmt"
)

// maxDepth is how many levels of embedded entity are read. Datastore allows
// 20, but does not look inside blobs.
const maxDepth = 50

// ErrTooDeep reports embedded entities that are nested past 50 levels. Decode
// prefers it to any other error.
var ErrTooDeep = fmt.Errorf("legacy entity is nested more than %d levels deep", maxDepth)

// These errors quote no data, because most values that fail to decode are ordinary blobs, which may be private.
var (
	errMalformed    = errors.New("legacy entity is cut short or malformed")
	errUnknownField = errors.New("legacy entity has an unknown field")
	errAmbiguous    = errors.New("legacy entity has two values where one belongs")
	errBadName      = errors.New("legacy entity has a name that is missing or not UTF-8")
)

// faults is the set of things that were wrong. Reading goes on past a fault
// wherever it can, so there may be several.
type faults uint8

const (
	malformed faults = 1 << iota
	unknownField
	ambiguous
	badName
	tooDeep
)

// spoilValue reports whether the faults leave a value in doubt. An unknown
// field does not change what the known ones say.
func (f faults) spoilValue() bool { return f&(malformed|ambiguous|badName) != 0 }

func (f faults) err() error {
	switch {
	case f&tooDeep != 0:
		return ErrTooDeep
	case f&malformed != 0:
		return errMalformed
	case f&unknownField != 0:
		return errUnknownField
	case f&ambiguous != 0:
		return errAmbiguous
	case f&badName != 0:
		return errBadName
	}
	return nil
}
