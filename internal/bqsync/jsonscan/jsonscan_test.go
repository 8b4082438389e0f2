package jsonscan_test

import (
	"bytes"
	"encoding/json"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
)

var exactness = map[string]bool{
	`{"a": [1, -2.5e3, true, null, "x\n\u00e9\ud83d\ude00"], "b": {"a": {}}}`: true, "\ufeff [ ]\r\n": true, `"a"`: true, `0`: true,
	`18446744073709551615`: true, `-9223372036854775808`: true, `0.1`: true, `0.30000000000000004`: true, `1.50E+2`: true, `5e-324`: true, `0e999`: true,
	`18446744073709551616`: false, `-9223372036854775809`: false, `0.10000000000000001`: false, `1e400`: false, `1e-400`: false,
	`{"a": 1, "\u0061": 2}`: false, `"\ud83d"`: false, `"\ud83d\u0041"`: false, "\"\xff\"": false, "\"a\nb\"": false, `"\x41"`: false,
	``: false, `{`: false, `[1,]`: false, `{"a":1,}`: false, `{"a" 1}`: false, `[1 2]`: false, `{} {}`: false, `[}`: false,
	`NaN`: false, `01`: false, `1.`: false, `1e`: false, `+1`: false, `1e5x`: false, `True`: false,
	strings.Repeat("[", 100) + strings.Repeat("]", 100): true, strings.Repeat("[", 101) + strings.Repeat("]", 101): false,
}

func TestExact(t *testing.T) {
	var c jsonscan.Checker
	for text, want := range exactness {
		if got := c.Exact([]byte(text)) != nil; got != want {
			t.Errorf("%.80q is exact: %v", text, got)
		}
	}
}

// Decimals of 16 digits are where a double starts to lose some.
func TestDecimalsAtTheEdgeOfADouble(t *testing.T) {
	random, exact := rand.New(rand.NewPCG(1, 2)), 0
	const tries = 20_000
	for range tries {
		digits, point := strconv.FormatInt(1e15+random.Int64N(9e15), 10), 1+random.IntN(15)
		text := digits[:point] + "." + digits[point:]
		got := new(jsonscan.Checker).Exact([]byte(text)) != nil
		if got != isExactNumber(text) {
			t.Fatalf("%s is exact: %v", text, got)
		}
		if got {
			exact++
		}
	}
	if exact == 0 || exact == tries {
		t.Fatalf("%d of %d were exact, so one side of the edge is untested", exact, tries)
	}
}

// FuzzScan compares the scanner with encoding/json and exact arithmetic.
func FuzzScan(f *testing.F) {
	for text := range exactness {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		value := bytes.Trim(bytes.TrimPrefix(text, []byte("\ufeff")), " \t\r\n")
		got, end := new(jsonscan.Checker).Exact(text), jsonscan.ValueEnd(value, 0)
		if want := isExact(value); want != (got != nil) || want && !bytes.Equal(got, value) {
			t.Fatalf("Exact gave %q, and the oracle says %v", got, want)
		}
		if json.Valid(value) && end != len(value) {
			t.Fatalf("the value ends at %d of %d", end, len(value))
		}
		var want string
		if bytes.HasPrefix(value, []byte(`"`)) && utf8.Valid(value) && json.Unmarshal(value, &want) == nil {
			if got, _ := jsonscan.Unescape(nil, value[1:len(value)-1]); string(got) != want {
				t.Fatalf("Unescape gave %q, want %q", got, want)
			}
		}
	})
}

var (
	escapes   = regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\.`)
	surrogate = regexp.MustCompile(`^\\u[dD][89a-fA-F]..$`)
)

func isExact(text []byte) bool {
	if !json.Valid(text) || !utf8.Valid(text) {
		return false
	}
	for _, escape := range escapes.FindAll(text, -1) {
		if surrogate.Match(escape) {
			return false
		}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return isExactValue(decoder, 0)
}

func isExactValue(decoder *json.Decoder, depth int) bool {
	token, _ := decoder.Token()
	if number, ok := token.(json.Number); ok {
		return isExactNumber(string(number))
	}
	if _, opens := token.(json.Delim); !opens {
		return true
	}
	names := map[json.Token]bool{}
	for decoder.More() {
		if token == json.Delim('{') {
			name, _ := decoder.Token()
			if names[name] {
				return false
			}
			names[name] = true
		}
		if !isExactValue(decoder, depth+1) {
			return false
		}
	}
	_, _ = decoder.Token()
	return depth < jsonscan.MaxDepth
}

func isExactNumber(text string) bool {
	if n, isInteger := new(big.Int).SetString(text, 10); isInteger {
		return n.IsInt64() || n.IsUint64()
	}
	f, err := strconv.ParseFloat(text, 64)
	if mantissa, _, _ := strings.Cut(strings.ToLower(text), "e"); err != nil || f == 0 {
		return strings.Trim(mantissa, "-0.") == ""
	}
	given, _ := new(big.Rat).SetString(text)
	held, _ := new(big.Rat).SetString(strconv.FormatFloat(f, 'e', -1, 64))
	return given.Cmp(held) == 0
}
