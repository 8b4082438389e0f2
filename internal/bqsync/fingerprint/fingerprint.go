// Package fingerprint digests what a run has read of a small kind, so that the next run can tell
// that nothing has changed without asking BigQuery. It does no I/O.
package fingerprint

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"maps"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
)

// Rows digests the rows that the entities become, apart from their read time. It digests rows and
// not entities, so that no excluded value affects it, and a release that writes different rows notices.
// The watcher, which may be nil, sees each entity.
func Rows(plan *rowenc.Plan, watcher *stamp.Watcher, entities []source.Page) (string, rowenc.Report, error) {
	d := newDigest()
	for _, column := range plan.Descriptor().GetField() {
		d.add([]byte(column.GetName()))
	}
	encoder := plan.NewEncoder(time.Unix(0, 0))
	encoder.Watcher = watcher
	var row []byte
	for _, page := range entities {
		for _, entity := range page.Entities {
			var err error
			if row, err = encoder.Append(row[:0], entity); err != nil {
				return "", rowenc.Report{}, source.Unreadable(err)
			}
			d.add(row)
		}
	}
	return d.text(), encoder.Report(), nil
}

// Stamps digests each key with its value of the property. The values may come from whole entities or from the property's index.
// It returns "" unless every key has exactly one value, because an incremental run has to read any other entity every time.
func Stamps(property string, keys, values []source.Page) (string, error) {
	listed, err := valuesByKey("", keys)
	if err != nil {
		return "", err
	}
	stamped, err := valuesByKey(property, values)
	if err != nil || property == "" || len(stamped) != len(listed) {
		return "", err
	}
	d := newDigest()
	d.add([]byte(property))
	for _, key := range slices.Sorted(maps.Keys(listed)) {
		if len(stamped[key]) != 1 || len(stamped[key][0]) == 0 {
			return "", nil
		}
		d.add([]byte(key))
		d.add(stamped[key][0])
	}
	return d.text(), nil
}

func valuesByKey(property string, pages []source.Page) (map[string][][]byte, error) {
	values := map[string][][]byte{}
	for _, page := range pages {
		for _, entity := range page.Entities {
			key, value, err := rowenc.KeyAndStamp(entity, property)
			if err != nil {
				return nil, source.Unreadable(err)
			}
			values[string(key)] = append(values[string(key)], value)
		}
	}
	return values, nil
}

// A digest hashes a list of byte strings.
type digest struct{ hash hash.Hash }

func newDigest() digest { return digest{sha256.New()} }

func (d digest) add(item []byte) {
	d.hash.Write(binary.AppendUvarint(nil, uint64(len(item))))
	d.hash.Write(item)
}

func (d digest) text() string { return hex.EncodeToString(d.hash.Sum(nil)[:16]) }
