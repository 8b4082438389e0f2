package jsonscan

import (
	"bytes"
	"math"
	"strconv"

	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// integerDigits is how many digits always fit in a 64-bit integer.
const integerDigits = 18

// numberEnd returns the index after the number at an index. It returns -1 unless that
// is a 64-bit integer, or else a decimal that reads the same after it has been a double.
func numberEnd(text []byte, at int) int {
	first := at
	if text[at] == '-' {
		first++
	}
	point := wordwise.DigitsEnd(text, first)
	if point == first || text[first] == '0' && point > first+1 {
		return -1
	}
	end := point
	if point < len(text) && text[point] == '.' {
		if end = wordwise.DigitsEnd(text, point+1); end == point+1 {
			return -1
		}
	}
	var exact bool
	switch {
	case end < len(text) && text[end]|0x20 == 'e':
		end = WordEnd(text, end)
		exact = survivesDouble(text[first:end])
	case end == point:
		exact = end-first <= integerDigits || fits64Bits(string(text[at:end]))
	default:
		exact = isCoarserThanDouble(end-first-1, text[first]) || survivesDouble(text[first:end])
	}
	if !exact {
		return -1
	}
	return end
}

// isCoarserThanDouble reports whether a decimal's digits, read as an integer, are certainly below 2^52, which is about 4.5e15. One
// unit in its last place is then more than the gap between doubles, so no other decimal that is as short rounds to the same double.
func isCoarserThanDouble(digits int, firstDigit byte) bool {
	return digits < 16 || digits == 16 && firstDigit < '4'
}

func survivesDouble(unsigned []byte) bool {
	f, err := strconv.ParseFloat(string(unsigned), 64) // it checks the exponent
	return err == nil && printsAs(f, unsigned)
}

// Double returns the double for a decimal that has no exponent, and reports whether that double reads the same.
func Double(decimal []byte) (f float64, exact bool) {
	f, err := strconv.ParseFloat(string(decimal), 64)
	if err != nil {
		return 0, false
	}
	unsigned := bytes.TrimPrefix(decimal, []byte{'-'})
	return f, isCoarserThanDouble(len(unsigned)-bytes.Count(unsigned, []byte{'.'}), unsigned[0]) || printsAs(math.Abs(f), unsigned)
}

func printsAs(f float64, unsigned []byte) bool {
	var buffer, given, held [32]byte
	shortest := strconv.AppendFloat(buffer[:0], f, 'g', -1, 64)
	return bytes.Equal(unsigned, shortest) || bytes.Equal(significant(given[:0], unsigned), significant(held[:0], shortest))
}

func fits64Bits(integer string) bool {
	if integer[0] == '-' {
		_, err := strconv.ParseInt(integer, 10, 64)
		return err == nil
	}
	_, err := strconv.ParseUint(integer, 10, 64)
	return err == nil
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := wordwise.DigitsEnd(text, 0)
	return text[:n], text[n:]
}

// significant returns a decimal's digits, without its point, its exponent and the zeros at either end.
func significant(buffer, number []byte) []byte {
	digits, rest := cutDigits(number)
	if buffer = append(buffer, digits...); len(rest) > 0 && rest[0] == '.' {
		digits, _ = cutDigits(rest[1:])
		buffer = append(buffer, digits...)
	}
	return bytes.Trim(buffer, "0")
}
