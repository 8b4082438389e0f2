package chat

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// maxMessages bounds a page or lookup of messages, each of which can hold messaging.MaxContentBytes.
	maxMessages = 200
	// maxKeys bounds a page or lookup of small rows.
	maxKeys = 1000
)

// chatQuery reads a query that has chat and may have the other parameters.
func chatQuery(r *http.Request, others ...string) (*web.Params, string) {
	p := web.Query(r, append([]string{"chat"}, others...)...)
	return p, p.Required("chat")
}

// messageQuery is chatQuery for a path that has a message ID.
func messageQuery(r *http.Request, others ...string) (*web.Params, messaging.Ref) {
	p, chat := chatQuery(r, others...)
	return p, messaging.Ref{Chat: chat, ID: parseID(p, chi.URLParam(r, "id"))}
}

// pageQuery is chatQuery for a page of messages, or of their reactions.
func pageQuery(r *http.Request) (*web.Params, string, messaging.Page) {
	p, chat := chatQuery(r, "limit", "direction", "cursor")
	return p, chat, messaging.Page{
		Limit:      int(p.Int("limit", 0, maxMessages)),
		Descending: p.OneOf("direction", "ascending", "descending") == "descending",
		Cursor:     p.Uint("cursor"),
	}
}

func parseID(p *web.Params, text string) uint64 {
	id, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		p.Fail(problem.BadParameter("id", fmt.Sprintf("%.100q is not a message ID", text), "Give a whole number that is not negative."))
	}
	return id
}

// messageIDs reads the repeated parameter id.
func messageIDs(p *web.Params) []uint64 {
	var ids []uint64
	for _, text := range p.All("id") {
		ids = append(ids, parseID(p, text))
	}
	p.Fail(checkCount("message IDs", len(ids), maxMessages))
	return ids
}

func checkCount(what string, n, limit int) error {
	if n > limit {
		return badRequest(fmt.Sprintf("the request names %d %s, and the limit is %d", n, what, limit), "Split the request.")
	}
	return nil
}

// optionalUint returns nil if the parameter is left out.
func optionalUint(p *web.Params, name string) *uint64 {
	if p.String(name) == "" {
		return nil
	}
	return new(p.Uint(name))
}

// timeParam reads the optional parameter time.
func timeParam(p *web.Params) time.Time {
	var at instant
	if text := p.String("time"); text != "" {
		p.Fail(at.UnmarshalText([]byte(text)))
	}
	return time.Time(at)
}

// An instant is an RFC 3339 time cut to the microsecond, so that BigQuery can cast the synced text to a TIMESTAMP.
type instant time.Time

func (i *instant) UnmarshalText(text []byte) error {
	t, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return badRequest("the time is not in RFC 3339 form", "Write it like 2026-01-02T15:04:05Z. In a query, + is %2B.")
	}
	*i = instant(t.Truncate(time.Microsecond))
	return nil
}
