package dynamodb

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kindsync/kindsync/internal/bqsync/buffers"
)

// withRawReply is an option for a call. It hands the body of a successful reply to take, which then owns it. Unless take
// asks for the body to be decoded too, the call's output is empty. The SDK still signs the call, checks the body's checksum,
// decodes errors and retries.
func withRawReply(take func(body []byte) (decode bool)) func(*dynamodb.Options) {
	return func(o *dynamodb.Options) { o.Protocol = rawProtocol{o.Protocol, take} }
}

type rawProtocol struct {
	smithyhttp.ClientProtocol
	take func(body []byte) (decode bool)
}

func (p rawProtocol) DeserializeResponse(ctx context.Context, operation *smithy.OperationSchema, types *smithy.TypeRegistry, response *smithyhttp.Response, out smithy.Deserializable) error {
	if response.StatusCode == http.StatusOK {
		expected := min(max(0, response.ContentLength), 8*pageBytes)
		body := bytes.NewBuffer((*buffers.Pool.Get(int(expected) + bytes.MinRead))[:0])
		if _, err := body.ReadFrom(response.Body); err != nil {
			return &smithy.DeserializationError{Err: err}
		}
		if !p.take(body.Bytes()) {
			return nil
		}
		again := *response.Response
		again.Body, response = io.NopCloser(body), &smithyhttp.Response{Response: &again}
	}
	return p.ClientProtocol.DeserializeResponse(ctx, operation, types, response, out)
}
