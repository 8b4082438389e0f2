package wire

import (
	"math"
	"strconv"
	"time"
)

// AppendText appends a number, a boolean, a timestamp or a geo point as a JSON
// column shows it, but without quotes. It appends nothing for other kinds.
func (v *Value) AppendText(dst []byte) []byte {
	switch {
	case v.Kind == Time && v.InRange():
		return time.UnixMicro(int64(v.Num)).UTC().AppendFormat(dst, time.RFC3339Nano)
	case v.Kind == Integer || v.Kind == Time:
		return strconv.AppendInt(dst, int64(v.Num), 10)
	case v.Kind == Double:
		return appendDouble(dst, math.Float64frombits(v.Num))
	case v.Kind == Bool:
		return strconv.AppendBool(dst, v.Num != 0)
	case v.Kind == Point:
		dst = AppendJSONDouble(append(dst, `{"lat":`...), v.Num)
		return append(AppendJSONDouble(append(dst, `,"long":`...), v.Long), '}')
	}
	return dst
}

// AppendJSONDouble appends the double with those bits, in quotes if JSON has no such number.
func AppendJSONDouble(dst []byte, bits uint64) []byte {
	f := math.Float64frombits(bits)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(appendDouble(append(dst, '"'), f), '"')
	}
	return appendDouble(dst, f)
}

// appendDouble always writes a point or an exponent. BigQuery reads bare
// digits as an integer, which for a large double is a different number.
func appendDouble(dst []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e15 || size != 0 && size < 1e-6:
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	case f == math.Trunc(f):
		return strconv.AppendFloat(dst, f, 'f', 1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}
