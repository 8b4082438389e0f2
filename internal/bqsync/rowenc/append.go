package rowenc

import (
	"encoding/binary"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

func appendVarint(dst []byte, tag, x uint64) []byte { return wire.AppendVarint(dst, tag, x) }

func appendFixed64(dst []byte, tag, bits uint64) []byte {
	return binary.LittleEndian.AppendUint64(binary.AppendUvarint(dst, tag), bits)
}

func appendKeyText(dst []byte, tag uint64, path []wire.Element) []byte {
	dst, start := wire.Begin(dst, tag)
	return wire.End(keypath.AppendText(dst, path), start)
}

// appendVersion appends what r knows of when its entity changed.
func appendVersion(dst []byte, versionTag, updatedTag uint64, r *wire.Reader) []byte {
	if r.Version != 0 {
		dst = appendVarint(dst, versionTag, uint64(r.Version))
	}
	return appendMoment(dst, updatedTag, r.Updated)
}

func appendMoment(dst []byte, tag uint64, m wire.Moment) []byte {
	if !m.Known || tag == 0 {
		return dst
	}
	return appendVarint(dst, tag, uint64(m.Micros))
}
