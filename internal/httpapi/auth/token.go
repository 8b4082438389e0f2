package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/kindsync/kindsync/internal/httpapi/web"
)

const (
	iapHeader = "X-Goog-Iap-Jwt-Assertion"
	// Google's tokens are about a tenth of this.
	maxTokenBytes = 8 << 10
	// What Cloud Run puts in place of the signature of a token from gcloud's own login.
	removedSignature = ".SIGNATURE_REMOVED_BY_GOOGLE"
)

// An identity is what a verified token says of its bearer.
type identity struct {
	Email         string `json:"email"`
	EmailVerified bool   `json:"email_verified"`
	HostedDomain  string `json:"hd"`
}

// matches reports whether an entry of an allow-list covers the identity. A
// domain is matched against the account's organisation and not its address:
// a personal Google account can keep an address at a former employer.
func (id identity) matches(entry string) bool {
	have := id.Email
	if domain, ok := strings.CutPrefix(entry, "domain:"); ok {
		have, entry = id.HostedDomain, domain
	}
	// Lengths are compared too, because EqualFold matches some non-ASCII letters with ASCII ones.
	return entry != "" && len(have) == len(entry) && strings.EqualFold(have, entry)
}

// identify verifies the request's IAP assertion if it has one, and otherwise its ID token.
func (g *Guard) identify(r *http.Request) (identity, error) {
	if assertion := r.Header.Get(iapHeader); assertion != "" && g.options.IAPAudience != "" {
		// IAP has signed the person in itself, and sends no email_verified.
		return g.verify(r.Context(), g.iap, assertion, g.options.IAPAudience)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return identity{}, g.unauthorized("the request has no ID token")
	}
	// By default, Cloud Tasks, Cloud Scheduler and Eventarc use the URL that they call as the audience.
	var audiences []string
	for _, base := range append([]string{g.options.ServiceURL}, g.options.ServiceURLAliases...) {
		audiences = append(audiences, base, base+"/", base+r.URL.EscapedPath(), base+r.URL.RequestURI())
	}
	who, err := g.verify(r.Context(), g.google, token, audiences...)
	if err == nil && !who.EmailVerified {
		return identity{}, g.unauthorized("the token's email is not verified")
	}
	return who, err
}

func (g *Guard) verify(ctx context.Context, from *issuer, raw string, audiences ...string) (identity, error) {
	if len(raw) > maxTokenBytes {
		return identity{}, g.unauthorized(fmt.Sprintf("the token is longer than %d bytes", maxTokenBytes))
	}
	if strings.HasSuffix(raw, removedSignature) {
		return identity{}, g.unauthorized("Cloud Run removed the signature of this user token, so it cannot be verified")
	}
	verifier, err := from.verifier(ctx)
	if err != nil {
		return identity{}, err
	}
	token, err := verifier.Verify(ctx, raw)
	if _, expired := errors.AsType[*oidc.TokenExpiredError](err); expired {
		return identity{}, g.unauthorized("the token has expired")
	}
	if err != nil {
		return identity{}, g.unauthorized("the token is not a valid one signed by " + from.name)
	}
	if !slices.ContainsFunc(token.Audience, func(a string) bool { return slices.Contains(audiences, a) }) {
		return identity{}, g.unauthorized("the token's audience is not " + audiences[0])
	}
	var who identity
	if err := token.Claims(&who); err != nil || who.Email == "" {
		return identity{}, g.unauthorized("the token names no email")
	}
	return who, nil
}

// unauthorized names no account in its remedy, since anyone may read it.
func (g *Guard) unauthorized(message string) error {
	return web.Refuse(http.StatusUnauthorized, message,
		"Send an ID token as \"Authorization: Bearer TOKEN\". An application sends its own account's, and a person impersonates the operator service account: "+
			TokenCommand("", g.options.ServiceURL))
}

// TokenCommand returns the shell command that prints a token which the service accepts. Without an account it has a placeholder.
func TokenCommand(account, serviceURL string) string {
	return shellescape.QuoteCommand([]string{"gcloud", "auth", "print-identity-token",
		"--impersonate-service-account=" + cmp.Or(account, "OPERATOR_ACCOUNT"), "--include-email", "--audiences=" + serviceURL})
}
