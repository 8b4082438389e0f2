// Package auth decides who may call which route.
//
// Tokens are verified here as well as by Cloud Run, so a service that is made
// public by mistake still admits nobody.
package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// A Role is a type of caller. No role includes another.
type Role string

const (
	Operator    Role = "operator"
	Application Role = "application"
	Tasks       Role = "Cloud Tasks"
	Scheduler   Role = "Cloud Scheduler"
	Eventarc    Role = "Eventarc"
)

// Options say who holds each role. A role that nobody is given admits nobody.
type Options struct {
	ServiceURL        string   // the audience of ID tokens
	ServiceURLAliases []string // Cloud Run gives a service two addresses, and Eventarc picks one itself
	IAPAudience       string   // the audience of IAP's assertions; empty to accept none

	AllowedCallers          []string // operators: an email, or domain:example.com
	AppCallers              []string // applications: each an email
	TasksServiceAccount     string
	SchedulerServiceAccount string
	EventarcServiceAccount  string

	// NoAuth admits, in every role, any request that comes from a loopback address and names one as its host.
	NoAuth bool

	// Where the signing keys are published. Only tests set these.
	GoogleKeysURL, IAPKeysURL string
}

// OptionsFrom returns the Options that c calls for.
func OptionsFrom(c config.Config) Options {
	return Options{
		ServiceURL:              c.ServiceURL,
		ServiceURLAliases:       c.ServiceURLAliases,
		IAPAudience:             c.IAPAudience,
		AllowedCallers:          c.AllowedCallers,
		AppCallers:              c.AppCallers,
		TasksServiceAccount:     c.TasksServiceAccount,
		SchedulerServiceAccount: c.SchedulerServiceAccount,
		EventarcServiceAccount:  c.EventarcServiceAccount,
		NoAuth:                  c.NoAuth,
	}
}

// A Guard makes the middleware that protects routes.
type Guard struct {
	options     Options
	members     map[Role][]string
	google, iap *issuer
}

// New returns a Guard. Signing keys are fetched when the first token arrives.
func New(options Options) (*Guard, error) {
	if options.ServiceURL == "" && !options.NoAuth {
		return nil, errors.New("verifying tokens needs the service's URL, which is their audience")
	}
	options.ServiceURL = strings.TrimSuffix(options.ServiceURL, "/")
	return &Guard{
		options: options,
		members: map[Role][]string{
			Operator:    options.AllowedCallers,
			Application: options.AppCallers,
			Tasks:       {options.TasksServiceAccount},
			Scheduler:   {options.SchedulerServiceAccount},
			Eventarc:    {options.EventarcServiceAccount},
		},
		google: &issuer{
			name:      "https://accounts.google.com",
			algorithm: oidc.RS256,
			keysURL:   cmp.Or(options.GoogleKeysURL, "https://www.googleapis.com/oauth2/v3/certs"),
		},
		iap: &issuer{
			name:      "https://cloud.google.com/iap",
			algorithm: oidc.ES256,
			keysURL:   cmp.Or(options.IAPKeysURL, "https://www.gstatic.com/iap/verify/public_key-jwk"),
		},
	}, nil
}

// Require returns middleware that admits only callers with one of the roles.
func (g *Guard) Require(roles ...Role) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := g.admit(r, roles); err != nil {
				if p := web.RefusalOf(err); p != nil && p.Status == http.StatusUnauthorized {
					w.Header().Set("WWW-Authenticate", "Bearer")
				}
				web.WriteError(w, r, err)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func (g *Guard) admit(r *http.Request, roles []Role) error {
	if g.options.NoAuth {
		return checkLocal(r)
	}
	who, err := g.identify(r)
	if err != nil {
		return err
	}
	holds := func(role Role) bool { return slices.ContainsFunc(g.members[role], who.matches) }
	var remedy string
	switch {
	case slices.ContainsFunc(roles, holds):
		return nil
	case !slices.Contains(roles, Operator):
		remedy = "Only Cloud Tasks or Eventarc calls this route, as the account that is configured for it."
	case holds(Application):
		remedy = "An account in APP_CALLERS reaches only /kv and /chats. Call as the operator account."
	case slices.Contains(roles, Application):
		remedy = "Add an application's account to APP_CALLERS. An operator calls as the operator account, or as one in ALLOWED_CALLERS."
	default:
		remedy = "Call as the operator account, or add this account to ALLOWED_CALLERS."
	}
	return web.Refuse(http.StatusForbidden, fmt.Sprintf("%s may not call this route", who.Email), remedy)
}

// checkLocal guards a service that has no sign-in. It checks the Host header as well as the peer, because a web page
// could point a DNS name of its own at this machine.
func checkLocal(r *http.Request) error {
	for _, address := range []string{r.Host, r.RemoteAddr} {
		if !config.IsLoopback((&url.URL{Host: address}).Hostname()) {
			return web.Refuse(http.StatusForbidden,
				"without sign-in, the service answers only requests from and to a loopback address",
				"Call it as http://127.0.0.1 or http://localhost, from the same machine.")
		}
	}
	return nil
}
