package httpapi

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/kv"
)

func etag(value []byte) string { return fmt.Sprintf(`"%x"`, sha256.Sum224(value)) }

// listsTag reports whether an If-Match or If-None-Match header matches the entry.
func listsTag(header []string, entry *kv.KV) bool {
	for tag := range strings.SplitSeq(strings.Join(header, ","), ",") {
		// People leave out the quotes, and proxies add W/.
		if tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`); tag == "*" || `"`+tag+`"` == etag(entry.Value) {
			return true
		}
	}
	return false
}

// precondition returns the request's condition on the stored entry, or nil if it has none.
func precondition(r *http.Request) func(*kv.KV, bool) error {
	match, noneMatch := r.Header.Values("If-Match"), r.Header.Values("If-None-Match")
	if match == nil && noneMatch == nil {
		return nil
	}
	return func(entry *kv.KV, exists bool) error {
		switch {
		case match != nil && (!exists || !listsTag(match, entry)):
			return web.Refuse(http.StatusPreconditionFailed, "the value is not the one that If-Match names", "Read it again, and retry with its ETag.")
		case noneMatch != nil && exists && listsTag(noneMatch, entry):
			return web.Refuse(http.StatusPreconditionFailed, "the key has a value that If-None-Match rules out", "Read it, and use If-Match to replace it.")
		}
		return nil
	}
}

func (s *Server) getValue(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "key")
	key := p.Required("key")
	if err := p.Err(); err != nil {
		return err
	}
	entry, err := s.KV.Find(r.Context(), key)
	if err != nil {
		return web.ExplainKV(err)
	}
	if match := r.Header.Values("If-Match"); match != nil && !listsTag(match, entry) {
		return precondition(r)(entry, true)
	}
	header := w.Header()
	header.Set("ETag", etag(entry.Value))
	header.Set("Cache-Control", "no-store")
	if listsTag(r.Header.Values("If-None-Match"), entry) {
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	// A value shares an origin with the admin pages, so no browser may render it.
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", "attachment")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Length", strconv.Itoa(len(entry.Value)))
	_, _ = w.Write(entry.Value) // a failed write means that the caller has gone
	return nil
}

func (s *Server) putValue(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "key", "ttl")
	put := kv.KV{Key: p.Required("key"), Ttl: p.Duration("ttl", time.Millisecond)}
	err := p.Err()
	if err != nil {
		return err
	}
	if put.Value, err = web.ReadBody(w, r, kv.MaxValueBytes); err != nil {
		return err
	}
	if check := precondition(r); check != nil {
		err = s.KV.Modify(r.Context(), put.Key, func(entry *kv.KV, exists bool) error {
			err := check(entry, exists)
			*entry = put
			return err
		})
	} else {
		err = s.KV.Put(r.Context(), &put)
	}
	if err != nil {
		return web.ExplainKV(err)
	}
	w.Header().Set("ETag", etag(put.Value))
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) deleteValue(w http.ResponseWriter, r *http.Request) error {
	p := web.Query(r, "key")
	key := p.Required("key")
	err := p.Err()
	if err != nil {
		return err
	}
	if check := precondition(r); check != nil {
		err = s.KV.DeleteIf(r.Context(), key, check)
	} else {
		err = s.KV.Delete(r.Context(), key)
	}
	if err != nil {
		return web.ExplainKV(err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) collectGarbage(w http.ResponseWriter, r *http.Request) error {
	p := web.Form(w, r, "ttl", "leeway")
	gc := kv.GC{Ttl: min(p.Duration("ttl", time.Nanosecond), longestWait)}
	if strings.TrimSpace(p.String("leeway")) != "" {
		gc.Leeway = cmp.Or(p.Duration("leeway", 0), time.Nanosecond) // zero would mean the default
	}
	if err := p.Err(); err != nil {
		return err
	}
	collected, err := s.Sync.CollectGarbage(r.Context(), s.KV, gc)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, collected)
}
