package admin

import (
	"context"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/kv"
)

const (
	// maxValueFormBytes fits the largest value even if it is all line breaks, each sent as %0D%0A.
	maxValueFormBytes = 6*kv.MaxValueBytes + web.MaxParameterBytes
	dumpedBytes       = 512
	// collectFor is short enough for a person to wait.
	collectFor = 20 * time.Second
)

// A storedValue is what a key holds now.
type storedValue struct {
	Entry      *kv.KV // nil if there is none
	Version    string // "" if the look-up failed
	Size       int64
	Text, Dump string // the value; its start in hex if it is not text
	CRLF       bool
	Problem    *web.Refusal
}

// An editor is the state of the form. It shows the stored value until something is typed.
type editor struct {
	Text        string
	Seen, Shown string // the version that it started from, and the digest of the text that it started with
}

type kvPage struct {
	frame
	Form url.Values

	Key    string
	Stored storedValue
	Editor *editor // nil if there is neither a draft nor a value to start from

	Collection        *bqsync.Collection
	CollectionProblem *web.Refusal
}

// Conflicts reports whether the key has changed since the draft was started.
func (page *kvPage) Conflicts() bool {
	return page.Editor != nil && page.Stored.Version != "" && page.Stored.Version != page.Editor.Seen
}

func (p *pages) showKV(w http.ResponseWriter, r *http.Request) error {
	return p.renderKV(w, r, &kvPage{frame: newFrame(r, kvTitle, nil), Key: r.Form.Get("key")})
}

const kvTitle = "Key-value store"

func (p *pages) renderKV(w http.ResponseWriter, r *http.Request, page *kvPage) error {
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	if page.Key != "" {
		entry, err := p.KV.Find(ctx, page.Key)
		if page.Stored = storedValueOf(entry, err); !errors.Is(err, kv.NotFound) {
			page.Stored.Problem = explain(r, web.ExplainKV(err))
		}
	}
	if stored := page.Stored; page.Editor == nil && stored.Problem == nil && page.Key != "" {
		page.Editor = &editor{Text: stored.Text, Seen: stored.Version, Shown: digest(stored.Text)}
	}
	var err error
	page.Collection, err = p.Sync.LastCollection(ctx)
	page.CollectionProblem = explain(r, err)
	return p.render(w, "kv", page)
}

func storedValueOf(entry *kv.KV, findErr error) (v storedValue) {
	switch {
	case errors.Is(findErr, kv.NotFound):
		v.Version = versionAbsent
	case errors.Is(findErr, kv.ErrMalformed):
		v.Version = versionMalformed
	case findErr == nil:
		text, isText := toEditor(string(entry.Value))
		v = storedValue{Entry: entry, Version: versionOf(entry, true), Size: int64(len(entry.Value)), Text: text, CRLF: isText && len(text) < len(entry.Value)}
		if !isText {
			v.Dump = hex.Dump(entry.Value[:min(len(entry.Value), dumpedBytes)])
		}
	}
	return v
}

// actOnKV handles every button on the page, so that none of them loses a draft.
func (p *pages) actOnKV(w http.ResponseWriter, r *http.Request) (err error) {
	e, done := editOf(r), ""
	keepsDraft := e.hasDraft()
	switch r.PostForm.Get("action") {
	case "find":
	case "set":
		done, keepsDraft, err = "saved", false, e.set(r.Context(), p.KV)
		if e.copies {
			done = "copied"
		}
	case "delete":
		if done, keepsDraft, err = "deleted", false, confirmed(r, e.key); err == nil {
			err = e.delete(r.Context(), p.KV)
		}
	case "collect":
		done = "collected"
		_, err = p.Sync.CollectGarbage(r.Context(), p.KV, kv.GC{Ttl: collectFor})
	default:
		err = unknownAction(r)
	}
	if next := link("/admin/kv", "key", e.key); err == nil && !keepsDraft {
		if done != "" {
			next = withNotice(next, done)
		}
		return seeOther(w, r, next)
	}
	page := &kvPage{frame: newFrame(r, kvTitle, web.ExplainKV(err)), Form: r.PostForm, Key: e.key}
	if err == nil {
		page.Notice = notices[done]
	}
	if r.PostForm.Has("value") {
		page.Editor = &editor{Text: r.PostForm.Get("value"), Seen: e.seen, Shown: r.PostForm.Get("shown")}
	}
	return p.renderKV(w, r, page)
}
