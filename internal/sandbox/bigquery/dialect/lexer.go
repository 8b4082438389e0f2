package dialect

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedToken
	stringToken
	bytesToken
	numberToken
	symbolToken
)

type token struct {
	kind tokenKind
	text string // with quotes and escapes resolved
	key  string // a word in upper case, or a symbol
	pos  int
}

// maxNumberLength keeps numberPattern, whose cost grows with its input, on a short prefix.
const maxNumberLength = 400

var numberPattern = regexp.MustCompile(`^(?:0[xX][0-9a-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)`)

var reserved = wordSet(`ALL AND ANY ARRAY AS ASC ASSERT_ROWS_MODIFIED AT BETWEEN BY CASE CAST COLLATE CONTAINS
	CREATE CROSS CUBE CURRENT DEFAULT DEFINE DESC DISTINCT ELSE END ENUM ESCAPE EXCEPT EXCLUDE EXISTS EXTRACT FALSE
	FETCH FOLLOWING FOR FROM FULL GROUP GROUPING GROUPS HASH HAVING IF IGNORE IN INNER INTERSECT INTERVAL INTO IS JOIN
	LATERAL LEFT LIKE LIMIT LOOKUP MERGE NATURAL NEW NO NOT NULL NULLS OF ON OR ORDER OUTER OVER PARTITION PRECEDING
	PROTO QUALIFY RANGE RECURSIVE RESPECT RIGHT ROLLUP ROWS SELECT SET SOME STRUCT TABLESAMPLE THEN TO TREAT TRUE
	UNBOUNDED UNION UNNEST USING WHEN WHERE WINDOW WITH WITHIN`)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(words) {
		set[word] = true
	}
	return set
}

func syntaxError(src string, pos int, format string, args ...any) refusal {
	line := strings.Count(src[:pos], "\n") + 1
	column := pos - strings.LastIndexByte(src[:pos], '\n')
	return invalid("Syntax error: %s at [%d:%d]", fmt.Sprintf(format, args...), line, column)
}

func tokenize(src string) []token {
	var tokens []token
	for pos := skipBlanks(src, 0); pos < len(src); pos = skipBlanks(src, pos) {
		var tok token
		tok, pos = scanToken(src, pos)
		tokens = append(tokens, tok)
	}
	return append(tokens, token{kind: endToken, pos: len(src)})
}

// skipBlanks returns the first position from pos that is not white space or a comment.
func skipBlanks(src string, pos int) int {
	rest := src[pos:]
	for {
		rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
		switch {
		case strings.HasPrefix(rest, "--"), strings.HasPrefix(rest, "#"):
			_, rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*"):
			var closed bool
			if _, rest, closed = strings.Cut(rest[2:], "*/"); !closed {
				panic(syntaxError(src, pos, "Unclosed comment"))
			}
		default:
			return len(src) - len(rest)
		}
	}
}

func isWordRune(r rune) bool {
	return r == '_' || r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r))
}

// scanToken reads one token and returns where it ends.
func scanToken(src string, pos int) (token, int) {
	rest := src[pos:]
	word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, isWordRune))]
	if opening := openingQuote(word, rest[len(word):]); opening != "" {
		return scanQuoted(src, pos, opening)
	}
	tok := token{pos: pos}
	if tok.text = leadingNumber(rest); tok.text != "" {
		tok.kind = numberToken
	} else if tok.text = word; word != "" {
		tok.kind, tok.key = wordToken, strings.ToUpper(word)
	} else if tok.text = leadingSymbol(rest); tok.text != "" {
		tok.kind, tok.key = symbolToken, tok.text
	} else {
		r, _ := utf8.DecodeRuneInString(rest)
		panic(syntaxError(src, pos, "Illegal input character %q", r))
	}
	return tok, pos + len(tok.text)
}

// openingQuote returns the start of a quoted token, such as rb", if a word (which may be empty) and the text after it make one.
func openingQuote(word, rest string) string {
	if rest == "" || !strings.Contains("'\"`", rest[:1]) {
		return ""
	}
	quote := rest[:1]
	if triple := quote + quote + quote; quote != "`" && strings.HasPrefix(rest, triple) {
		quote = triple
	}
	if word == "" || quote != "`" && containsFold([]string{"r", "b", "rb", "br"}, word) {
		return word + quote
	}
	return ""
}

func leadingNumber(text string) string {
	if digits := strings.TrimPrefix(text, "."); digits == "" || digits[0] < '0' || digits[0] > '9' {
		return ""
	}
	return numberPattern.FindString(text[:min(len(text), maxNumberLength)])
}

func leadingSymbol(text string) string {
	switch pair := text[:min(len(text), 2)]; pair {
	case "<=", ">=", "<>", "!=", "||", "=>":
		return pair
	}
	if strings.Contains("-+*/=<>(),.;[]@?&|^~", text[:1]) {
		return text[:1]
	}
	return ""
}

// scanQuoted reads a string, a bytes literal or a quoted identifier, and returns where it ends.
func scanQuoted(src string, start int, opening string) (token, int) {
	quote := strings.TrimLeft(opening, "rRbB")
	raw := strings.ContainsAny(opening, "rR")
	tok := token{kind: stringToken, pos: start}
	if quote == "`" {
		tok.kind = quotedToken
	} else if strings.ContainsAny(opening, "bB") {
		tok.kind = bytesToken
	}
	var text []byte
	pos := start + len(opening)
	for !strings.HasPrefix(src[pos:], quote) {
		switch {
		case pos >= len(src)-1, src[pos] == '\n' && len(quote) == 1:
			panic(syntaxError(src, start, "Unclosed literal"))
		case src[pos] != '\\':
			text = append(text, src[pos])
			pos++
		case raw:
			text = append(text, src[pos:pos+2]...)
			pos += 2
		default:
			text, pos = appendEscape(text, src, pos, tok.kind == bytesToken)
		}
	}
	if tok.kind == quotedToken && len(text) == 0 {
		panic(syntaxError(src, start, "Invalid empty identifier"))
	}
	tok.text = string(text)
	return tok, pos + len(quote)
}

func appendEscape(text []byte, src string, pos int, binary bool) ([]byte, int) {
	if c := src[pos+1]; strings.IndexByte("?\"'`", c) >= 0 {
		return append(text, c), pos + 2
	}
	r, multibyte, tail, err := strconv.UnquoteChar(src[pos:], 0)
	if err != nil || binary && multibyte {
		panic(syntaxError(src, pos, "Illegal escape sequence"))
	}
	if binary {
		return append(text, byte(r)), len(src) - len(tail)
	}
	return utf8.AppendRune(text, r), len(src) - len(tail)
}
