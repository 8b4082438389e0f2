package itemjson

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"strconv"

	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// number appends an integer if one fits, or else a double that prints as the same number, or else the digits.
func (c *Converter) number(text []byte, rule Rule) {
	plain, ok := PlainDecimal(text)
	if !ok {
		c.malformed()
		return
	}
	if bytes.IndexByte(plain, '.') < 0 {
		if n, err := strconv.ParseInt(string(plain), 10, 64); err == nil {
			c.out = wire.AppendVarint(c.out, integerValue, uint64(n))
			return
		}
	}
	if f, exact := jsonscan.Double(plain); exact && !rule.Whole {
		c.out = binary.LittleEndian.AppendUint64(append(c.out, byte(doubleValue)), math.Float64bits(f))
		return
	}
	c.out = wire.AppendVarint(wire.AppendBytes(c.out, stringValue, plain), meaning, wire.MeaningExactNumber)
}

// PlainDecimal writes a number with no exponent and no spare zeros. It reports false for text that is not a number.
func PlainDecimal(text []byte) ([]byte, bool) {
	if isPlain(text) {
		return text, true
	}
	n, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return nil, false
	}
	decimals, ok := n.FloatPrec()
	return []byte(n.FloatString(decimals)), ok
}

func isPlain(text []byte) bool {
	first := 0
	if len(text) > 0 && text[0] == '-' {
		first++
	}
	point := wordwise.DigitsEnd(text, first)
	switch {
	case point == first || text[first] == '0' && point > first+1:
		return false
	case point == len(text):
		return string(text) != "-0"
	}
	return text[point] == '.' && point+1 < len(text) && wordwise.DigitsEnd(text, point+1) == len(text) && text[len(text)-1] != '0'
}

// compareNumbers needs exact arithmetic only for numbers that round to the same double.
func compareNumbers(a, b []byte) int {
	x, _ := strconv.ParseFloat(string(a), 64)
	y, _ := strconv.ParseFloat(string(b), 64)
	if x != y {
		return cmp.Compare(x, y)
	}
	exactA, okA := new(big.Rat).SetString(string(a))
	exactB, okB := new(big.Rat).SetString(string(b))
	if !okA || !okB {
		return 0 // converting the number reports it
	}
	return exactA.Cmp(exactB)
}
