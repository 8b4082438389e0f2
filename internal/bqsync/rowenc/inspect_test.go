package rowenc_test

import (
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

func TestRestrictedValuesAreFoundInOverflow(t *testing.T) {
	filter := must(schema.Spec{Exclude: []string{`^ssn$, ^j\.a\.b$, value, \.__key__$`}}.Compile()).NewFilter(new(schema.Matches))
	for text, want := range map[string]bool{
		`{"ssn": {"nullValue": null}}`: true,
		`{"j": {"arrayValue": {"values": [{"entityValue": {"properties": {"a.b": {}}}}]}}}`: true,
		`{"e": {"entityValue": {"key": {}, "properties": {}}}}`:                             true,
		`{"__packed__": {"blobValue": "", "meaning": 22}}`:                                  true,
		`{"e": {"blobValue": "eyJzc24iOjF9"}}`:                                              true,
		`{"e": {"entityValue": {"properties": {"b": {"stringValue": "ssn"}}}}}`:             false,
		`{"e": {"doubleValue": "-0"}}`:                                                      false,
	} {
		if got := rowenc.ChangesOverflow(filter, text); got != want {
			t.Errorf("in overflow %s: %v", text, got)
		}
	}
}
