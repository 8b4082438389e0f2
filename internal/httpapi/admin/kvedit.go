package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/kv"
)

// These are the versions of a key that has no readable entry.
const versionAbsent, versionMalformed = "absent", "malformed"

// versionOf changes with an entry's value and with its expiry.
func versionOf(entry *kv.KV, exists bool) string {
	if !exists {
		return versionAbsent
	}
	return fmt.Sprint(digest(string(entry.Value)), "-", entry.Expires.UnixMicro())
}

// expiryOf returns the expiry that a version has, which is zero for never and for a key without an entry.
func expiryOf(version string) time.Time {
	_, at, _ := strings.Cut(version, "-")
	if micros, err := strconv.ParseInt(at, 10, 64); err == nil {
		return time.UnixMicro(micros)
	}
	return time.Time{}
}

// An edit is what the editor has sent.
type edit struct {
	form url.Values
	key  string
	// seen is the version that the edit started from. It stays the same however often the edit is refused.
	seen string
	// copies means that the visitor has typed a different key, so the value is saved under that one.
	copies bool
}

func editOf(r *http.Request) edit {
	opened, typed := r.URL.Query().Get("key"), r.PostForm.Get("key")
	// A text box drops line breaks, and shows bytes that are not UTF-8 as U+FFFD.
	if inBox := strings.NewReplacer("\r", "", "\n", "").Replace(string([]rune(opened))); r.PostForm.Has("key") && typed != inBox {
		return edit{r.PostForm, typed, versionAbsent, true} // nothing has been seen of that key
	}
	return edit{r.PostForm, opened, r.PostForm.Get("seen"), false}
}

// hasDraft reports whether anything has been typed that is not stored.
func (e edit) hasDraft() bool {
	return e.form.Has("value") && (digest(withLF(e.form.Get("value"))) != e.form.Get("shown") || e.form.Get("ttl") != "")
}

// check refuses the change unless the edit started from this version, or the visitor has ticked the box to overwrite it.
func (e edit) check(version string) error {
	if version != e.seen && version != e.form.Get("overwrite") {
		return web.Refuse(http.StatusConflict, "the key is not as you last saw it, so nothing was changed",
			"Look at what it holds now. To go ahead, tick the box beside that.")
	}
	return nil
}

func (e edit) set(ctx context.Context, store *kv.Store) error {
	params := web.NewParams(valuesFor(e.form, []string{"ttl"}), "ttl")
	ttl, setsExpiry := params.Duration("ttl", 0), strings.TrimSpace(e.form.Get("ttl")) != ""
	if err := params.Err(); err != nil {
		return err
	}
	return store.Modify(ctx, e.key, func(entry *kv.KV, exists bool) error {
		if err := e.check(versionOf(entry, exists)); err != nil {
			return err
		}
		if !exists && e.copies {
			entry.Expires = expiryOf(e.form.Get("seen"))
		}
		switch _, isText := toEditor(string(entry.Value)); {
		case !e.form.Has("value"):
			return web.Refuse(http.StatusBadRequest, "the form has no value", "Look the key up, and save it from the editor.")
		case !isText && e.form.Get("replace") == "":
			return web.Refuse(http.StatusBadRequest, "the stored value is not text, so the editor does not hold it", "Tick the box to replace it.")
		case !exists && e.seen != versionAbsent && !setsExpiry:
			return web.Refuse(http.StatusBadRequest, "the key is gone, so it has no expiry to keep", "Fill in “Expires in”, with 0 for never.")
		case !exists && !setsExpiry && !entry.Expires.IsZero() && !entry.Expires.After(time.Now()):
			return web.Refuse(http.StatusBadRequest, "the key that you opened has expired, so it has no expiry to keep", "Fill in “Expires in”, with 0 for never.")
		}
		if entry.Value = []byte(fromEditor(e.form.Get("value"), string(entry.Value))); setsExpiry {
			entry.Expires, entry.Ttl = time.Time{}, ttl
		}
		return nil
	})
}

func (e edit) delete(ctx context.Context, store *kv.Store) error {
	err := store.DeleteIf(ctx, e.key, func(entry *kv.KV, exists bool) error { return e.check(versionOf(entry, exists)) })
	if errors.Is(err, kv.ErrMalformed) && e.check(versionMalformed) == nil {
		return store.Delete(ctx, e.key)
	}
	return err
}
