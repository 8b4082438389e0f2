package entityproto

import "google.golang.org/protobuf/encoding/protowire"

// A layout lists the fields of one message or group, by number.
type layout [keyDatabase + 1]field

type field struct {
	wireType       protowire.Type
	known, repeats bool
}

var (
	oneVarint  = field{wireType: protowire.VarintType, known: true}
	oneDouble  = field{wireType: protowire.Fixed64Type, known: true}
	oneBytes   = field{wireType: protowire.BytesType, known: true}
	oneGroup   = field{wireType: protowire.StartGroupType, known: true}
	manyBytes  = field{wireType: protowire.BytesType, known: true, repeats: true}
	manyGroups = field{wireType: protowire.StartGroupType, known: true, repeats: true}
)

// The fields of EntityProto.
const (
	entityKind      = 4
	entityKindURI   = 5
	entityKey       = 13
	entityIndexed   = 14
	entityUnindexed = 15
	entityGroup     = 16
	entityOwner     = 17
	entityRank      = 18
)

var entityLayout = layout{
	entityKind: oneVarint, entityKindURI: oneBytes, entityKey: oneBytes,
	entityIndexed: manyBytes, entityUnindexed: manyBytes,
	entityGroup: oneBytes, entityOwner: oneBytes, entityRank: oneVarint,
}

// An entity's owner is validated but never read, so its fields need no names.
var ownerLayout = layout{1: oneBytes, 2: oneBytes, 3: oneBytes, 4: oneVarint, 5: oneBytes, 6: oneBytes, 7: oneBytes}

// The fields of Property.
const (
	propertyMeaning      = 1
	propertyMeaningURI   = 2
	propertyName         = 3
	propertyMultiple     = 4
	propertyValue        = 5
	propertyStashed      = 6 // Older versions of the format call it searchable.
	propertyComputed     = 7
	propertyTokenization = 8
	propertyLocale       = 9
)

var propertyLayout = layout{
	propertyMeaning: oneVarint, propertyMeaningURI: oneBytes, propertyName: oneBytes,
	propertyMultiple: oneVarint, propertyValue: oneBytes, propertyStashed: oneVarint,
	propertyComputed: oneVarint, propertyTokenization: oneVarint, propertyLocale: oneBytes,
}

// The fields of PropertyValue, of which a value has one and a null has none.
const (
	valueInteger = 1
	valueBoolean = 2
	valueString  = 3
	valueDouble  = 4
	valuePoint   = 5
	valueUser    = 8
	valueKey     = 12
)

var valueLayout = layout{
	valueInteger: oneVarint, valueBoolean: oneVarint, valueString: oneBytes, valueDouble: oneDouble,
	valuePoint: oneGroup, valueUser: oneGroup, valueKey: oneGroup,
}

// The fields of PointValue.
const (
	pointLatitude  = 6
	pointLongitude = 7
)

var pointLayout = layout{pointLatitude: oneDouble, pointLongitude: oneDouble}

// The fields of UserValue.
const (
	userEmail             = 9
	userAuthDomain        = 10
	userNickname          = 11
	userInternalID        = 18
	userID                = 19
	userFederatedIdentity = 21
	userFederatedProvider = 22
)

var userLayout = layout{
	userEmail: oneBytes, userAuthDomain: oneBytes, userNickname: oneBytes, userInternalID: oneVarint,
	userID: oneBytes, userFederatedIdentity: oneBytes, userFederatedProvider: oneBytes,
}

// The fields of Reference, an entity's own key, and of ReferenceValue, a key
// as a value. The first wraps its elements in a Path and the second does not.
const (
	keyApp       = 13
	keyPath      = 14
	keyNamespace = 20
	keyDatabase  = 23
)

var (
	entityKeyLayout = layout{keyApp: oneBytes, keyPath: oneBytes, keyNamespace: oneBytes, keyDatabase: oneBytes}
	keyValueLayout  = layout{keyApp: oneBytes, keyPath: manyGroups, keyNamespace: oneBytes, keyDatabase: oneBytes}
	pathLayout      = layout{pathElement: manyGroups}
)

// pathElement is the one field of a Path.
const pathElement = 1

// The fields of an element in a Path, and then of one in a ReferenceValue.
const (
	pathKind     = 2
	pathID       = 3
	pathName     = 4
	keyValueKind = 15
	keyValueID   = 16
	keyValueName = 17
)

var (
	pathElementLayout     = layout{pathKind: oneBytes, pathID: oneVarint, pathName: oneBytes}
	keyValueElementLayout = layout{keyValueKind: oneBytes, keyValueID: oneVarint, keyValueName: oneBytes}
)
