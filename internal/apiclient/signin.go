package apiclient

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials/impersonate"
)

// A SignIn returns a source of an account's ID tokens, which renews them as they expire.
type SignIn func(account, audience string) (auth.TokenProvider, error)

// Impersonate gets tokens from Google's IAM. A nil client calls it with Application Default Credentials.
func Impersonate(iam *http.Client) SignIn {
	return func(account, audience string) (auth.TokenProvider, error) {
		return impersonate.NewIDTokenCredentials(&impersonate.IDTokenOptions{TargetPrincipal: account, Audience: audience, IncludeEmail: true, Client: iam})
	}
}

func (c *Client) authorize(ctx context.Context, request *http.Request) error {
	if c.tokens == nil {
		return nil
	}
	token, err := c.tokens.Token(ctx)
	if err != nil {
		// Once the service has been reached, a failure to renew the token is retried, unless Google has revoked the login.
		login, fromLogin := errors.AsType[*auth.Error](err)
		return c.signInError(err, c.reached.Load() && (!fromLogin || login.Temporary()))
	}
	request.Header.Set("Authorization", "Bearer "+token.Value)
	return nil
}

func (c *Client) signInError(cause error, temporary bool) *Error {
	return &Error{temporary: temporary, Problem: Problem{
		Message: "could not sign in as " + c.operator + ": " + strings.Join(strings.Fields(cause.Error()), " "),
		Remedy: "Run `gcloud auth application-default login` with an account that is in the deployment's OPERATORS. " +
			"If the service and the dataset are in different projects, name the service's operator account with --operator.",
	}}
}
