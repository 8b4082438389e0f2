package web

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/api/googleapi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// NameBackend makes a gRPC connection's errors carry the name of its service, so that Explain can say which one failed.
// The errors keep their text and their status.
func NameBackend(name string) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, request, reply any,
		conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		if err := invoke(ctx, method, request, reply, conn, options...); err != nil {
			return &backendError{error: err, backend: name}
		}
		return nil
	})
}

type backendError struct {
	error
	backend string
}

func (e *backendError) Unwrap() error { return e.error }

func (e *backendError) GRPCStatus() *status.Status { return status.Convert(e.error) }

// describeFailure names the backend and its status code. It leaves out the backend's message, which can quote data.
func describeFailure(err error) string {
	if rpc, ok := errors.AsType[*backendError](err); ok {
		return fmt.Sprintf("a call to %s failed (%s)", rpc.backend, rpc.GRPCStatus().Code())
	}
	if rest, ok := errors.AsType[*googleapi.Error](err); ok { // only BigQuery is called over REST
		return fmt.Sprintf("a call to BigQuery failed (%d %s)", rest.Code, http.StatusText(rest.Code))
	}
	return "a backend call failed"
}
