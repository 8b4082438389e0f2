package rowenc

import (
	"math"
	"regexp"
	"strconv"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// numericText matches what a NUMERIC column holds without rounding.
var numericText = regexp.MustCompile(`^-?\d{1,29}(\.\d{1,9})?$`)

// appendExact appends a number or a timestamp that the source stores as text, as DynamoDB does. It reports
// false unless the column, whose type is not the value's, holds the value exactly.
func (e *Encoder) appendExact(dst []byte, c *column, v *wire.Value) (_ []byte, fits bool) {
	switch isNumber := v.Meaning == wire.MeaningExactNumber && v.Stored == wire.String; {
	case v.Meaning == wire.MeaningTextTime && v.Kind == wire.Time && c.kind == wire.String:
		return e.appendAsText(dst, c, v), true
	case isNumber && c.numeric && numericText.Match(v.Bytes):
		return wire.AppendBytes(dst, c.tag, v.Bytes), true
	case isNumber && c.kind == wire.Double:
		if f, err := strconv.ParseFloat(string(v.Bytes), 64); err == nil && strconv.FormatFloat(f, 'f', -1, 64) == string(v.Bytes) {
			return appendFixed64(dst, c.tag, e.storable(v, math.Float64bits(f))), true
		}
	}
	return dst, false
}
