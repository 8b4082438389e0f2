package jsonscan

import (
	"bytes"
	"strconv"
)

// Any number of this many digits fits in a double, or in a 64-bit integer.
const (
	doubleDigits  = 15
	integerDigits = 18
)

// numberEnd returns the index after the number at an index. It returns -1 unless that
// is a 64-bit integer, or else a decimal that reads the same after it has been a double.
func numberEnd(text []byte, at int) int {
	unsigned := bytes.TrimPrefix(text[at:], []byte("-"))
	whole, rest := cutDigits(unsigned)
	if len(whole) == 0 || whole[0] == '0' && len(whole) > 1 {
		return -1
	}
	var fraction []byte
	if len(rest) > 0 && rest[0] == '.' {
		if fraction, rest = cutDigits(rest[1:]); len(fraction) == 0 {
			return -1
		}
	}
	var exact bool
	end := len(text) - len(rest)
	switch {
	case len(rest) > 0 && rest[0]|0x20 == 'e':
		end = WordEnd(text, end)
		exact = survivesDouble(text[len(text)-len(unsigned) : end])
	case fraction == nil:
		exact = len(whole) <= integerDigits || fits64Bits(string(text[at:end]))
	default:
		exact = len(whole)+len(fraction) <= doubleDigits || survivesDouble(text[len(text)-len(unsigned):end])
	}
	if !exact {
		return -1
	}
	return end
}

func survivesDouble(unsigned []byte) bool {
	f, err := strconv.ParseFloat(string(unsigned), 64) // it checks the exponent
	var shortest, given, held [32]byte
	return err == nil && bytes.Equal(significant(given[:0], unsigned), significant(held[:0], strconv.AppendFloat(shortest[:0], f, 'e', -1, 64)))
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
	n := 0
	for n < len(text) && '0' <= text[n] && text[n] <= '9' {
		n++
	}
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
