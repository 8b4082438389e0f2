package load

import "google.golang.org/protobuf/encoding/protowire"

// The fields of an *.export_metadata file, and of its part for a kind.
const (
	metadataKind = 2

	kindName  = 1
	kindShard = 2
)

// parseMetadata returns the kind, which is "" for all kinds, and the shards that a metadata file lists.
// Google does not document the format, so a file that does not parse gives no kind and no shards, and is not an error.
func parseMetadata(b []byte) (kind string, shards []string) {
	parts := bytesFields(b, metadataKind)
	for _, part := range parts {
		for _, shard := range bytesFields(part, kindShard) {
			shards = append(shards, string(shard))
		}
		if names := bytesFields(part, kindName); len(parts) == 1 && len(names) == 1 {
			kind = string(names[0])
		}
	}
	return kind, shards
}

// bytesFields returns each value of a length-prefixed field, or none if the message is malformed.
func bytesFields(message []byte, want protowire.Number) (values [][]byte) {
	for len(message) > 0 {
		number, typ, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == want && typ == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
	return values
}
