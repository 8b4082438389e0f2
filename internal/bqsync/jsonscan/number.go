package jsonscan

import (
	"bytes"
	"strconv"
)

// A double holds any decimal of this many digits, and a 64-bit integer more.
const safeDigits = 15

// isExactNumber reports whether word is a JSON number that is a 64-bit integer, or
// else a decimal that reads the same after it has been a double.
func isExactNumber(word []byte) bool {
	unsigned := bytes.TrimPrefix(word, []byte("-"))
	whole, rest := cutDigits(unsigned)
	if len(whole) == 0 || whole[0] == '0' && len(whole) > 1 {
		return false
	}
	if len(rest) == 0 {
		return len(whole) <= safeDigits || fits64Bits(string(word))
	}
	if rest[0] == '.' {
		var fraction []byte
		if fraction, rest = cutDigits(rest[1:]); len(fraction) == 0 {
			return false
		}
		if len(rest) == 0 && len(whole)+len(fraction) <= safeDigits {
			return true
		}
	}
	if len(rest) > 0 && rest[0]|0x20 != 'e' {
		return false
	}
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
