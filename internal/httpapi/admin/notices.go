package admin

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// noticeLasts is long enough for a redirect, and short enough that a later reload or a bookmark does not repeat the notice.
const noticeLasts = 10 * time.Second

// notices holds the texts that a redirect's done parameter can select. They are fixed, so that a link cannot put its own
// words on a page.
var notices = map[string]string{
	"created":   "The table was created in BigQuery, with no rows.",
	"forgotten": "The table is no longer followed. Its rows are still in BigQuery.",
	"saved":     "The value was saved.",
	"copied":    "The value was saved under this name, and no other key was changed.",
	"deleted":   "The key was deleted.",
	"collected": "Garbage collection has run.",
	"review":    "Nothing has started. What is stored may have changed since that run, so check what this request would publish first.",
}

// withNotice returns an address that shows one of the notices, if it is opened now.
func withNotice(address, name string) string {
	separator := "?"
	if strings.Contains(address, "?") {
		separator = "&"
	}
	return address + separator + "done=" + name + "." + strconv.FormatInt(time.Now().Unix(), 10)
}

func noticeOf(r *http.Request) string {
	name, at, _ := strings.Cut(r.URL.Query().Get("done"), ".")
	if seconds, err := strconv.ParseInt(at, 10, 64); err != nil || time.Since(time.Unix(seconds, 0)).Abs() > noticeLasts {
		return ""
	}
	return notices[name]
}
