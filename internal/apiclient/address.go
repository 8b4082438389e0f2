package apiclient

import (
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
)

// An Address is the URL of a service. Only a loopback address may use plain HTTP.
type Address struct{ scheme, host, hostname string }

// ParseAddress reads a service's URL. Without a scheme it is HTTP on loopback, and HTTPS elsewhere.
func ParseAddress(text string) (Address, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Hostname() == "" || u.User != nil {
		return Address{}, fmt.Errorf("the address is not a URL such as %s", exampleURL)
	}
	a := Address{scheme: u.Scheme, host: u.Host, hostname: u.Hostname()}
	switch {
	case a.scheme == "" && a.IsLoopback():
		a.scheme = "http"
	case a.scheme == "":
		a.scheme = "https"
	case a.scheme != "https" && (a.scheme != "http" || !a.IsLoopback()):
		return Address{}, fmt.Errorf("the address %s must start with https://, so that a token is never sent in the clear", a)
	}
	if strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "" {
		return Address{}, fmt.Errorf("the address has a path or a query; give only %s", a)
	}
	return a, nil
}

const exampleURL = "https://kindsync-123456789012.europe-west1.run.app"

// String returns the URL, which is also the audience of the service's ID tokens.
func (a Address) String() string { return a.scheme + "://" + a.host }

// IsLoopback reports whether the service is on this machine, where it needs no sign-in.
func (a Address) IsLoopback() bool {
	ip, err := netip.ParseAddr(a.hostname)
	return a.hostname == "localhost" || err == nil && ip.IsLoopback()
}

// cloudRunHost matches both of a service's names: SERVICE-NUMBER.REGION.run.app and SERVICE-HASH-REGION.a.run.app.
var cloudRunHost = regexp.MustCompile(`^([a-z0-9-]+)-(?:[0-9]+\.[a-z0-9-]{2,}|[a-z0-9]+-[a-z]+\.a)\.run\.app$`)

// Operator returns the service account that `make deploy` creates for people to impersonate when they call this service.
func (a Address) Operator(project string) string {
	service := "kindsync"
	if match := cloudRunHost.FindStringSubmatch(a.hostname); match != nil {
		service = match[1]
	}
	if domain, name, scoped := strings.Cut(project, ":"); scoped {
		project = name + "." + domain
	}
	return service + "-operator@" + project + ".iam.gserviceaccount.com"
}
