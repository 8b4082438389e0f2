package awsclient

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/smithy-go"

	"github.com/kindsync/kindsync/internal/problem"
)

// ErrorCode returns AWS's name for the failure, or "" if AWS did not answer.
func ErrorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// Explain gives a failed call to AWS a remedy, and returns any other error as it is.
// A refusal of the service's identity is a 502, because the caller's own credentials are not at fault.
func Explain(err error, tables string) error {
	var remedy string
	code := ErrorCode(err)
	switch code {
	case "AccessDeniedException":
		remedy = "Give the service's AWS role the DynamoDB actions that docs/dynamodb.md lists, on " + tables + "."
	case "UnrecognizedClientException", "InvalidSignatureException", "MissingAuthenticationTokenException":
		remedy = "Check the service's AWS credentials, or set DYNAMODB_ROLE_ARN as docs/dynamodb.md describes."
	case "AccessDenied", "InvalidIdentityToken": // from STS
		remedy = "Make the AWS role's trust policy accept the service account, as docs/dynamodb.md describes."
	default:
		return explainTransient(err, code)
	}
	return problem.New(problem.Permanent, fmt.Sprintf("AWS refused access to %s (%s)", tables, code), remedy)
}

// Unreadable explains a reply that has the status of a success, but not its content.
func Unreadable(cause error) error {
	return &problem.Transient{Message: "DynamoDB's reply could not be read", Cause: cause,
		Remedy: "Try again. If it keeps failing, check the service's AWS endpoint, and any proxy on the way to it."}
}

func explainTransient(err error, code string) error {
	_, isCall := errors.AsType[*smithy.OperationError](err)
	_, explained := errors.AsType[*problem.Transient](err)
	switch {
	case !isCall || explained || errors.Is(err, context.Canceled):
		return err
	case code == "":
		return &problem.Transient{Message: "DynamoDB could not be reached", Cause: err,
			Remedy: "Try again. If it keeps failing, check the service's AWS_REGION, endpoint, credentials and network."}
	}
	return &problem.Transient{Message: fmt.Sprintf("a call to DynamoDB failed (%s)", code), Cause: err,
		Remedy: "Try again. If it keeps failing, check DynamoDB's status and quotas."}
}
