package rowenc_test

import (
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

func TestExcludedNamesAreFoundInStoredJSON(t *testing.T) {
	rules := must(schema.NewRules([]string{`^ssn$, ^j\.a\.b$, value, \.__key__$`}, nil))
	for text, want := range map[string]bool{
		`{"x": [{"SSN": 1}]}`: true, `{"a": {"b": 1}}`: true, `{"a.b": 1}`: true, `{"\u0073sn": 1}`: true, `{`: true,
		`{"b": "ssn"}`: false, `1e300`: false, `null`: false,
	} {
		if got := rowenc.ExcludedInJSON(rules, "j", text); got != want {
			t.Errorf("in JSON %s: %v", text, got)
		}
	}
	for text, want := range map[string]bool{
		`{"ssn": {"nullValue": null}}`: true,
		`{"j": {"arrayValue": {"values": [{"entityValue": {"properties": {"a.b": {}}}}]}}}`: true,
		`{"e": {"entityValue": {"key": {}, "properties": {}}}}`:                             true,
		`{"__packed__": {"blobValue": "", "meaning": 22}}`:                                  true,
		`{"e": {"entityValue": {"properties": {"b": {"stringValue": "ssn"}}}}}`:             false,
	} {
		if got := rowenc.ExcludedInOverflow(rules, text); got != want {
			t.Errorf("in overflow %s: %v", text, got)
		}
	}
}
