package auth

import (
	"cmp"
	"net/http"
	"net/url"

	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// SameOrigin refuses every request that a browser makes for a page of another
// origin, a sibling subdomain included. Behind IAP such a request is signed in
// by its cookie, and some routes start work on a GET.
func SameOrigin(next http.Handler) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		if crossOrigin(r) {
			return web.Refuse(http.StatusForbidden, "the request came from a page of another site",
				"Use the admin page, type the address yourself, or call from a program.")
		}
		next.ServeHTTP(w, r)
		return nil
	})
}

// SameOriginWrites is SameOrigin for pages whose GET changes nothing, so that other sites may link to them.
func SameOriginWrites(next http.Handler) http.Handler {
	guarded := SameOrigin(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			next.ServeHTTP(w, r)
		} else {
			guarded.ServeHTTP(w, r)
		}
	})
}

// crossOrigin is stricter than http.CrossOriginProtection, which lets every GET through.
func crossOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	// An old browser sends no Origin with a GET. A program sends neither header.
	source := cmp.Or(r.Header.Get("Origin"), r.Referer())
	if source == "" {
		return false
	}
	page, err := url.Parse(source)
	return err != nil || page.Host != r.Host
}
