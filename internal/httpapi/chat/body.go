package chat

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/problem"
)

// The limits leave room for the fields around the content, and for their escapes.
const (
	maxBodyBytes      = messaging.MaxContentBytes + 128<<10
	maxBatchBodyBytes = messaging.MaxBatchBytes + 512<<10
)

// readBody decodes the JSON body. If p already holds an error in the query, it returns that instead.
func readBody[T any](w http.ResponseWriter, r *http.Request, p *web.Params, limit int64) (body T, err error) {
	if p.Err() != nil {
		return body, p.Err()
	}
	// A page on another site can post a form with the user's cookies, but not this type.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return body, web.Refuse(http.StatusUnsupportedMediaType, "the request body is not marked as JSON",
			"Send the header Content-Type: application/json.")
	}
	raw, err := web.ReadBody(w, r, limit)
	if err != nil {
		return body, err
	}
	if !utf8.Valid(raw) {
		return body, badRequest("the request body is not UTF-8", "Encode it as UTF-8.")
	}
	var decoded object[T]
	err = json.Unmarshal(raw, &decoded)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		err = badRequest(fmt.Sprintf("the request body stops being JSON at byte %d", syntax.Offset), "Send one JSON object.")
	}
	return decoded.fields, err
}

// An object decodes a JSON object into the struct T. It refuses unknown members, and missing ones whose fields are tagged required.
type object[T any] struct{ fields T }

func (o *object[T]) UnmarshalJSON(raw []byte) error {
	var members map[string]json.RawMessage
	if json.Unmarshal(raw, &members) != nil || members == nil {
		return badRequest("the request body has a value that should be a JSON object and is not", "See /openapi.yaml for the body's form.")
	}
	fields := reflect.ValueOf(&o.fields).Elem()
	var known []string
	for field := range fields.Type().Fields() {
		known = append(known, field.Tag.Get("json"))
	}
	given := url.Values{}
	for member := range members {
		given[member] = nil
	}
	if err := web.NewParams(given, known...).Err(); err != nil {
		return err
	}
	for i, member := range known {
		value, ok := members[member]
		if !ok {
			if fields.Type().Field(i).Tag.Get("required") != "" {
				return problem.BadParameter(member, "it is missing", "Add it to the request body.")
			}
			continue
		}
		if fault := decodeValue(value, fields.Field(i).Addr().Interface()); fault != nil {
			return problem.BadParameter(member, fault.Message, fault.Remedy)
		}
	}
	return nil
}

// A list is a JSON array whose errors say which element is at fault.
type list[T any] []T

func (l *list[T]) UnmarshalJSON(raw []byte) error {
	var elements []json.RawMessage
	if err := json.Unmarshal(raw, &elements); err != nil {
		return err
	}
	*l = make([]T, len(elements))
	for i, element := range elements {
		if fault := decodeValue(element, &(*l)[i]); fault != nil {
			return badRequest(fmt.Sprintf("element %d of %d: %s", i+1, len(elements), fault.Message), fault.Remedy)
		}
	}
	return nil
}

// decodeValue is json.Unmarshal with an error that a caller can act on.
func decodeValue(raw []byte, into any) *web.Refusal {
	err := json.Unmarshal(raw, into)
	if err == nil {
		return nil
	}
	return cmp.Or(web.RefusalOf(err), web.Refuse(http.StatusBadRequest, "it has the wrong JSON type", "See /openapi.yaml for the body's form."))
}

// A whole is a uint64 written as a JSON string or number. It is never converted to a float, which could round it.
type whole uint64

func (n *whole) UnmarshalJSON(raw []byte) error {
	parsed, err := strconv.ParseUint(strings.Trim(string(raw), `"`), 10, 64)
	if err != nil {
		return badRequest("it is not a whole number from 0 to 18446744073709551615", "Give decimal digits, as a string or a number.")
	}
	*n = whole(parsed)
	return nil
}

// A name is a string that identifies something. encoding/json turns half of a
// surrogate pair into U+FFFD, which would make distinct names one.
type name string

func (n *name) UnmarshalJSON(raw []byte) error {
	if err := json.Unmarshal(raw, (*string)(n)); err != nil {
		return err
	}
	const replacement = string(utf8.RuneError)
	written := bytes.Count(raw, []byte(replacement)) + bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`))
	if strings.Count(string(*n), replacement) > written {
		return badRequest("it holds half of a UTF-16 surrogate pair", "Do not cut text in the middle of a character.")
	}
	return nil
}

func plain(names []name) []string {
	texts := make([]string, len(names))
	for i, n := range names {
		texts[i] = string(n)
	}
	return texts
}
