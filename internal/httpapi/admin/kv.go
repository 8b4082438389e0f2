package admin

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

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

type kvPage struct {
	frame
	Form url.Values

	Key         string
	Entry       *kv.KV // nil if there is none
	Size        int64
	Text, Dump  string // the value in the editor; its start in hex if it is not text
	Seen        string // the fingerprint of the value shown
	FindProblem *web.Refusal

	Collection        *bqsync.Collection
	CollectionProblem *web.Refusal
}

// isText reports whether a value would come back from a textarea unchanged.
func isText(value []byte) bool {
	return utf8.Valid(value) && !bytes.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
}

func fingerprint(entry *kv.KV, exists bool) string {
	if !exists {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum224(entry.Value))
}

func (p *pages) showKV(w http.ResponseWriter, r *http.Request) error { return p.renderKV(w, r, nil) }

func (p *pages) renderKV(w http.ResponseWriter, r *http.Request, refusal error) error {
	page := &kvPage{frame: newFrame(r, "Key-value store", web.ExplainKV(refusal)), Form: r.PostForm, Key: r.Form.Get("key")}
	ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
	defer cancel()
	if page.Key != "" {
		switch entry, err := p.KV.Find(ctx, page.Key); {
		case err == nil:
			page.show(entry)
		case !errors.Is(err, kv.NotFound):
			page.FindProblem = explain(r, web.ExplainKV(err))
		}
	}
	if r.PostForm.Has("value") {
		page.Text = r.PostForm.Get("value")
	}
	var err error
	page.Collection, err = p.Sync.LastCollection(ctx)
	page.CollectionProblem = explain(r, err)
	return p.render(w, "kv", page)
}

func (page *kvPage) show(entry *kv.KV) {
	page.Entry, page.Size, page.Seen = entry, int64(len(entry.Value)), fingerprint(entry, true)
	if isText(entry.Value) {
		page.Text = string(entry.Value)
	} else {
		page.Dump = hex.Dump(entry.Value[:min(len(entry.Value), dumpedBytes)])
	}
}

func (p *pages) actOnKV(w http.ResponseWriter, r *http.Request) (err error) {
	key, done := r.Form.Get("key"), ""
	switch r.PostForm.Get("action") {
	case "set":
		done, err = "saved", p.setValue(r, key)
	case "delete":
		if done, err = "deleted", confirmed(r, key); err == nil {
			err = p.KV.Delete(r.Context(), key)
		}
	case "collect":
		done = "collected"
		_, err = p.Sync.CollectGarbage(r.Context(), p.KV, kv.GC{Ttl: collectFor})
	default:
		err = unknownAction(r)
	}
	if err != nil {
		return p.renderKV(w, r, err)
	}
	return seeOther(w, r, link("/admin/kv", "key", key, "done", done))
}

// setValue replaces only the value that the page showed.
func (p *pages) setValue(r *http.Request, key string) error {
	params := web.NewParams(r.PostForm, "action", "value", "seen", "ttl", "replace")
	ttl := params.Duration("ttl", 0)
	if err := params.Err(); err != nil {
		return err
	}
	return p.KV.Modify(r.Context(), key, func(entry *kv.KV, exists bool) error {
		switch {
		case fingerprint(entry, exists) != params.String("seen"):
			return web.Refuse(http.StatusConflict, "the value has changed since you looked it up",
				"Look it up in another tab to see it, or save again to replace it with yours.")
		case !isText(entry.Value) && params.String("replace") == "":
			return web.Refuse(http.StatusBadRequest, "the stored value is not text, so the editor does not hold it", "Tick the box to replace it.")
		}
		// Browsers send every line break as CRLF.
		entry.Value = []byte(strings.ReplaceAll(params.String("value"), "\r\n", "\n"))
		if strings.TrimSpace(params.String("ttl")) != "" {
			entry.Expires, entry.Ttl = time.Time{}, ttl
		}
		return nil
	})
}
