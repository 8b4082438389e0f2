package web

import (
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/duration"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/spelling"
)

// MaxParameterBytes bounds a query, and a form body.
const MaxParameterBytes = 64 << 10

// Params reads a request's parameters. A getter returns the zero value for an omitted or empty parameter. Err returns
// the first error that any getter found.
type Params struct {
	values      url.Values
	query, body string // as they were sent
	err         error
}

// NewParams returns the values as Params, refusing any name that is not known.
func NewParams(values url.Values, known ...string) *Params {
	p := &Params{values: values}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if slices.Contains(known, name) {
			continue
		}
		remedy := "This route takes no parameters."
		if len(known) > 0 {
			remedy = "This route takes: " + strings.Join(known, ", ") + "."
		}
		message := fmt.Sprintf("unknown parameter %.100q%s", name, spelling.DidYouMean(name, known))
		p.Fail(Refuse(http.StatusBadRequest, message, remedy))
	}
	return p
}

// Query reads the parameters of the query alone, leaving the body to the handler.
func Query(r *http.Request, known ...string) *Params {
	values, err := parse("query", r.URL.RawQuery)
	if err != nil {
		return &Params{err: err}
	}
	return NewParams(values, known...)
}

// Form reads the parameters of the query and of a form body.
func Form(w http.ResponseWriter, r *http.Request, known ...string) *Params {
	values, err := parse("query", r.URL.RawQuery)
	if err != nil {
		return &Params{err: err}
	}
	body, err := ReadBody(w, r, MaxParameterBytes)
	if err != nil {
		return &Params{err: err}
	}
	// Ignoring a body of another type could ignore an exclude.
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if len(body) > 0 && mediaType != "application/x-www-form-urlencoded" {
		return &Params{err: Refuse(http.StatusUnsupportedMediaType, "the request body is not a form",
			"Put the parameters in the query, or send them as application/x-www-form-urlencoded.")}
	}
	// A body that was read from a file ends in a line break, which is not part of the last value.
	form := strings.TrimRight(string(body), "\r\n")
	posted, err := parse("form body", form)
	if err != nil {
		return &Params{err: err}
	}
	for name, more := range posted {
		values[name] = append(values[name], more...)
	}
	p := NewParams(values, known...)
	p.query, p.body = r.URL.RawQuery, form
	return p
}

// ReadBody returns the body, or a refusal if it is longer than limit or does not arrive.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, ExplainBody(&http.MaxBytesError{Limit: limit})
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err != nil {
		return nil, ExplainBody(err)
	}
	return body, nil
}

func parse(what, raw string) (url.Values, error) {
	if len(raw) > MaxParameterBytes {
		return nil, Refuse(http.StatusRequestURITooLong,
			fmt.Sprintf("the %s is longer than %d bytes", what, MaxParameterBytes), "Send fewer or shorter parameters.")
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return nil, Refuse(http.StatusBadRequest, fmt.Sprintf("the %s does not parse: %v", what, err),
			"Percent-encode each value: % is %25, ; is %3B and & is %26.")
	}
	return values, nil
}

// Err returns the first fault found so far.
func (p *Params) Err() error { return p.err }

// Fail records err, which may be nil, unless an earlier fault was found.
func (p *Params) Fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

// All returns the distinct non-empty values of a parameter that may repeat.
func (p *Params) All(name string) []string {
	var all []string
	seen := map[string]bool{"": true}
	for _, value := range p.values[name] {
		if !seen[value] {
			seen[value] = true
			all = append(all, value)
		}
	}
	return all
}

// String returns a parameter that may have only one value.
func (p *Params) String(name string) string {
	all := p.All(name)
	if len(all) == 0 {
		return ""
	}
	if len(all) > 1 {
		p.Fail(problem.BadParameter(name, "it is given more than once, with different values", "Give it once."))
	}
	return all[0]
}

// Required is String for a parameter that must be given.
func (p *Params) Required(name string) string {
	value := p.String(name)
	if value == "" {
		p.Fail(problem.BadParameter(name, "it is missing", fmt.Sprintf("Add %s=… to the request.", name)))
	}
	return value
}

// OneOf returns a parameter that must be one of choices, in any letter case.
func (p *Params) OneOf(name string, choices ...string) string {
	return parsed(p, name, "one of "+strings.Join(choices, ", "), func(s string) (string, bool) {
		s = strings.ToLower(s)
		return s, slices.Contains(choices, s)
	})
}

// Bool returns a parameter that is true or false. A name without a value is refused, because reading ?dryRun as false
// would start a real run.
func (p *Params) Bool(name string) bool {
	if p.values.Has(name) && strings.TrimSpace(p.String(name)) == "" {
		p.Fail(problem.BadParameter(name, "it has no value", fmt.Sprintf("Write %s=true or %[1]s=false.", name)))
	}
	return parsed(p, name, "true or false", func(s string) (bool, bool) {
		b, err := strconv.ParseBool(s)
		return b, err == nil
	})
}

// Int returns a whole number in [lowest, highest].
func (p *Params) Int(name string, lowest, highest int64) int64 {
	return parsed(p, name, fmt.Sprintf("a whole number from %d to %d", lowest, highest), func(s string) (int64, bool) {
		n, err := strconv.ParseInt(s, 10, 64)
		return n, err == nil && lowest <= n && n <= highest
	})
}

// Uint returns any unsigned 64-bit number.
func (p *Params) Uint(name string) uint64 {
	return parsed(p, name, "a whole number that is not negative", func(s string) (uint64, bool) {
		n, err := strconv.ParseUint(s, 10, 64)
		return n, err == nil
	})
}

// Duration returns a length of time that is at least shortest.
func (p *Params) Duration(name string, shortest time.Duration) time.Duration {
	want := "a duration such as 90s, 24h or 7d"
	if shortest > time.Nanosecond {
		want += fmt.Sprintf(", of at least %v", shortest)
	} else if shortest > 0 {
		want = "a positive duration such as 90s, 24h or 7d"
	}
	return parsed(p, name, want, func(s string) (time.Duration, bool) {
		d, err := duration.Parse(s)
		return d, err == nil && d >= shortest
	})
}

func parsed[T any](p *Params, name, want string, parse func(string) (T, bool)) (zero T) {
	text := strings.TrimSpace(p.String(name))
	if text == "" {
		return zero
	}
	value, ok := parse(text)
	if !ok {
		p.Fail(problem.BadParameter(name, fmt.Sprintf("%.100q is not %s", text, want), "Give "+want+"."))
		return zero
	}
	return value
}
