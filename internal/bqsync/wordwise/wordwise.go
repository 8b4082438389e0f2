// Package wordwise examines text eight bytes at a time.
//
// Most names and values are short, and their lengths follow no pattern. A loop over their
// bytes ends in a mispredicted branch, which costs more than all the bytes do.
package wordwise

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"unicode/utf8"
)

// HighBits has the high bit of each byte in a word.
const HighBits = 0x8080808080808080

const ones = 0x0101010101010101

// PrefixBytes is how much of a text a Prefix holds.
const PrefixBytes = 16

// A Prefix is the start of a text, padded with zeros.
type Prefix struct{ Low, High uint64 }

var prefixMasks = func() (masks [PrefixBytes + 1]Prefix) {
	for n := range masks {
		masks[n] = Prefix{1<<(8*n) - 1, 1<<(8*max(0, n-8)) - 1}
	}
	return masks
}()

// PrefixOf reads text's spare capacity too, so no other goroutine may be writing there.
func PrefixOf(text []byte) Prefix {
	mask := &prefixMasks[min(len(text), PrefixBytes)]
	if cap(text) < PrefixBytes {
		text = append(make([]byte, 0, PrefixBytes), text...)
	}
	return Prefix{binary.LittleEndian.Uint64(text[:8]) & mask.Low, binary.LittleEndian.Uint64(text[8:16]) & mask.High}
}

var seed, salt = maphash.MakeSeed(), [3]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64()}

// Hash returns a hash of the text that p is the Prefix of. It differs from one process to the next.
func (p Prefix) Hash(text []byte) uint64 {
	if len(text) > PrefixBytes {
		return hashLong(text)
	}
	high, low := bits.Mul64(p.Low^salt[0], p.High^salt[1])
	return high ^ low + uint64(len(text))*salt[2]
}

func hashLong(text []byte) uint64 { return maphash.Bytes(seed, text) }

// ValidUTF8 is utf8.Valid.
func ValidUTF8(text []byte) bool {
	for ; len(text) > PrefixBytes; text = text[PrefixBytes:] {
		if (binary.LittleEndian.Uint64(text)|binary.LittleEndian.Uint64(text[8:]))&HighBits != 0 {
			return utf8.Valid(text)
		}
	}
	last := PrefixOf(text)
	return (last.Low|last.High)&HighBits == 0 || utf8.Valid(text)
}

// UnescapedEnd returns the first index from at on of a byte that a JSON string has to
// escape: a quote, a backslash or a control character. Failing that, it is past the text.
func UnescapedEnd(text []byte, at int) int {
	for ; at+8 <= len(text); at += 8 {
		// Subtracting sets the high bit of the first byte that is too small, and XOR makes a quote or a backslash zero.
		x := binary.LittleEndian.Uint64(text[at : at+8])
		if found := ((x - ones*' ') | (x ^ ones*'"' - ones) | (x ^ ones*'\\' - ones)) &^ x & HighBits; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

// DigitsEnd returns the first index from at on that does not hold a decimal digit.
func DigitsEnd(text []byte, at int) int {
	for ; at+8 <= len(text); at += 8 {
		// XOR turns a digit into its value, and adding sets the high bit of the first byte that is over 9.
		x := binary.LittleEndian.Uint64(text[at:at+8]) ^ ones*'0'
		if found := (x + ones*(0x80-10) | x) & HighBits; found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
	for at < len(text) && '0' <= text[at] && text[at] <= '9' {
		at++
	}
	return at
}
