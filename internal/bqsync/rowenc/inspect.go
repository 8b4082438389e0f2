package rowenc

import (
	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
)

// ChangesOverflow reports whether a filter would change a value of the overflow column.
// One that is packed, or that does not parse, is taken to hold something restricted.
func ChangesOverflow(f *redact.Filter, text string) bool {
	var entity datastorepb.Entity
	if protojson.Unmarshal([]byte(`{"properties":`+text+`}`), &entity) != nil || entity.Properties[packedName] != nil {
		return true
	}
	msg, err := proto.Marshal(&entity)
	return err != nil || f.Changes(msg)
}
