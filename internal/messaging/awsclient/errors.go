package awsclient

import (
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

// ExplainDenial turns a refusal of the service's AWS identity into a problem
// with a remedy, and returns any other error as it is. The status is 502
// because the caller's own credentials are not at fault.
func ExplainDenial(err error, tables string) error {
	var remedy string
	code := ErrorCode(err)
	switch code {
	case "AccessDeniedException":
		remedy = "Give the service's AWS role the DynamoDB actions that docs/chat.md lists, on " + tables + "."
	case "UnrecognizedClientException", "InvalidSignatureException", "MissingAuthenticationTokenException":
		remedy = "Check the service's AWS credentials, or set DYNAMODB_ROLE_ARN as docs/chat.md describes."
	case "AccessDenied", "InvalidIdentityToken": // from STS
		remedy = "Make the AWS role's trust policy accept the service account, as docs/chat.md describes."
	default:
		return err
	}
	return problem.New(problem.Permanent, fmt.Sprintf("AWS refused access to %s (%s)", tables, code), remedy)
}
