package wire

import (
	"encoding/binary"
	"math/bits"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// The sizes of varints follow no pattern, so a loop over their bytes ends in a mispredicted
// branch. These functions handle eight bytes at once, and leave longer varints to the library.

// consumeVarint does what protowire.ConsumeVarint does. It may load bytes from b's spare capacity, and ignores them.
func consumeVarint(b []byte) (x uint64, size int) {
	if cap(b) < 8 {
		return protowire.ConsumeVarint(b)
	}
	x = binary.LittleEndian.Uint64(b[:8])
	lastBytes := ^x & wordwise.HighBits
	if size = bits.TrailingZeros64(lastBytes)/8 + 1; size > min(8, len(b)) {
		return protowire.ConsumeVarint(b)
	}
	x &= lastBytes ^ (lastBytes - 1)
	// Close the gaps between the groups of 7 bits, then of 14, then of 28.
	x = x&0x007f007f007f007f | x&0x7f007f007f007f00>>1
	x = x&0x00003fff00003fff | x&0x3fff00003fff0000>>2
	return x&0x000000000fffffff | x&0x0fffffff00000000>>4, size
}

// AppendVarint appends a varint field. It may overwrite up to seven bytes of dst's spare capacity after it.
func AppendVarint(dst []byte, tag, x uint64) []byte {
	dst = binary.AppendUvarint(dst, tag)
	if x >= 1<<56 {
		return protowire.AppendVarint(dst, x)
	}
	size := protowire.SizeVarint(x)
	// Open gaps between the groups of 28 bits, then of 14, then of 7.
	x = x&0x000000000fffffff | x<<4&0x0fffffff00000000
	x = x&0x00003fff00003fff | x<<2&0x3fff00003fff0000
	x = x&0x007f007f007f007f | x<<1&0x7f007f007f007f00
	continued := wordwise.HighBits & (uint64(1)<<(uint(8*size-8)%64) - 1)
	return binary.LittleEndian.AppendUint64(dst, x|continued)[:len(dst)+size]
}

// shortField reads the field at msg[at:] if it has the given one-byte tag and a length of one or two bytes.
// It returns the bounds of the field's content, or an end past len(msg) for any other field.
func shortField(msg []byte, at int, tag byte) (from, end int) {
	if at+2 >= len(msg) || msg[at] != tag || msg[at+1]&msg[at+2] >= 0x80 {
		return 0, len(msg) + 1
	}
	more := int(msg[at+1] >> 7)
	from = at + 2 + more
	return from, from + (int(msg[at+1]&0x7f) | int(msg[at+2])<<7&-more)
}
