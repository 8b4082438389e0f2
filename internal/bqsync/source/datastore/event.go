package datastore

import (
	"errors"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/encoding/protowire"
)

// The fields of google.events.cloud.datastore.v1.EntityEventData that hold an
// EntityResult, whose wire form is that of the Datastore API's.
const (
	eventValueField    = 1 // absent after a delete
	eventOldValueField = 2
)

// KeyOfEvent returns the key of the entity that an Eventarc event is about.
func KeyOfEvent(data []byte) (*datastorepb.Key, error) {
	for _, field := range []protowire.Number{eventValueField, eventOldValueField} {
		if key, err := keyAt(data, field, resultEntityField, entityKeyField); key != nil || err != nil {
			return key, err
		}
	}
	return nil, errors.New("the event has no entity key")
}
