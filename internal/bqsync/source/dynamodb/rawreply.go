package dynamodb

import (
	"bytes"
	"context"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/kindsync/kindsync/internal/bqsync/buffers"
)

// A rawReply takes the body of a successful call before the SDK decodes it. The SDK still signs the call, checks the
// body's checksum, decodes errors and retries.
type rawReply struct {
	smithyhttp.ClientProtocol
	body []byte
}

// capture is the option for the call, whose output is then empty.
func (r *rawReply) capture(o *dynamodb.Options) { r.ClientProtocol, o.Protocol = o.Protocol, r }

func (r *rawReply) DeserializeResponse(ctx context.Context, operation *smithy.OperationSchema, types *smithy.TypeRegistry, response *smithyhttp.Response, out smithy.Deserializable) error {
	if response.StatusCode != http.StatusOK {
		return r.ClientProtocol.DeserializeResponse(ctx, operation, types, response, out)
	}
	expected := min(max(0, response.ContentLength), 8*pageBytes)
	body := bytes.NewBuffer((*buffers.Pool.Get(int(expected) + bytes.MinRead))[:0])
	if _, err := body.ReadFrom(response.Body); err != nil {
		return &smithy.DeserializationError{Err: err}
	}
	r.body = body.Bytes()
	return nil
}

func (r *rawReply) release() { buffers.Pool.Put(&r.body) }
