//go:build upgrade

package upgrade

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestKeyValueEntriesStay(t *testing.T) {
	s := released(t)
	entries := map[string]string{
		"greeting": "hello", "empty": "", "__reserved__": "a", "not\xffUTF-8": "\x00\xff", strings.Repeat("k", 1500): strings.Repeat("v", 1_000_000),
	}
	path := func(key string) string { return "/kv?key=" + url.QueryEscape(key) }
	tags := map[string]string{}
	for key, value := range entries {
		tags[key] = s.Do(http.MethodPut, path(key), value).Want(http.StatusNoContent).Header.Get("ETag")
	}
	s.Do(http.MethodPut, path("lasting")+"&ttl=24h", "v").Want(http.StatusNoContent)
	s.Do(http.MethodPut, path("expired")+"&ttl=1ms", "v").Want(http.StatusNoContent)
	s.Eventually("the entry expires", func() bool { return s.Do(http.MethodGet, path("expired"), "").Status == http.StatusNotFound })

	s.upgrade()
	s.Do(http.MethodGet, path("expired"), "").Want(http.StatusNotFound)
	s.Do(http.MethodPost, "/kv/gc?leeway=1ms", "").Want(http.StatusOK)
	want(t, "the entry with a day to live", string(s.Do(http.MethodGet, path("lasting"), "").Want(http.StatusOK).Body), "v")
	for key, value := range entries {
		if got := s.Do(http.MethodGet, path(key), "").Want(http.StatusOK); string(got.Body) != value {
			t.Errorf("the value of %.20q is %.20q, want %.20q", key, got.Body, value)
		}
		s.Do(http.MethodPut, path(key), "new", "If-Match", tags[key]).Want(http.StatusNoContent)
	}
}
