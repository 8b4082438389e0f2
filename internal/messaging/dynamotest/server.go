// Package dynamotest gives tests a DynamoDB endpoint on loopback: a Backend,
// which is moto or the endpoint in DYNAMODB_ENDPOINT, behind a Server that
// counts calls and can inject Faults or play a script.
package dynamotest

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

const (
	targetPrefix = "DynamoDB_20120810."
	contentType  = "application/x-amz-json-1.0"
	dummyRegion  = "us-east-1"
	dummySecret  = "dummy"
)

// A Call is one request in DynamoDB's JSON protocol.
type Call struct {
	Operation string // such as "Query"
	Body      []byte
}

// A Reply answers a Call. The zero Reply is a lost one: the connection just closes.
type Reply struct {
	Status int
	Body   []byte
}

// OK returns a successful reply.
func OK(body string) Reply { return Reply{http.StatusOK, []byte(body)} }

// Refusal returns the reply for an error code such as "ThrottlingException".
func Refusal(code string) Reply {
	return Reply{http.StatusBadRequest, encode(map[string]string{"__type": code, "message": "refused by the test"})}
}

// A Handler answers calls, by itself or by passing them to another.
type Handler func(Call) Reply

// A Server serves a Handler on loopback until its test ends.
type Server struct {
	URL string

	mu    sync.Mutex
	calls map[string]int
}

// Serve starts a Server.
func Serve(tb testing.TB, handle Handler) *Server {
	s := &Server{calls: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		call := Call{strings.TrimPrefix(r.Header.Get("X-Amz-Target"), targetPrefix), body}
		s.mu.Lock()
		s.calls[call.Operation]++
		s.mu.Unlock()
		reply := handle(call)
		if reply.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(reply.Status)
		_, _ = w.Write(reply.Body)
	}))
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// TakeCalls returns the number of calls to each operation since it was last called.
func (s *Server) TakeCalls() map[string]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := maps.Clone(s.calls)
	clear(s.calls)
	return calls
}

// Client returns a client whose SDK makes up to that many attempts at each call, without waiting.
func (s *Server) Client(attempts int) *dynamodb.Client {
	return dynamodb.New(dynamodb.Options{
		Region: dummyRegion, BaseEndpoint: &s.URL,
		Credentials: credentials.NewStaticCredentialsProvider(dummySecret, dummySecret, ""),
		Retryer: retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
			o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		}),
	})
}

// Env returns EnvFor the Server.
func (s *Server) Env() map[string]string { return EnvFor(s.URL) }

// EnvFor returns the settings that point the AWS SDK at a URL and at nothing else.
func EnvFor(url string) map[string]string {
	return map[string]string{
		"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_DYNAMODB": url, "AWS_REGION": dummyRegion,
		"AWS_ACCESS_KEY_ID": dummySecret, "AWS_SECRET_ACCESS_KEY": dummySecret, "AWS_SESSION_TOKEN": "",
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_PROFILE": "", "DYNAMODB_ROLE_ARN": "",
		"AWS_CONFIG_FILE": "/dev/null", "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
	}
}

// Setenv applies Env to this process for the rest of the test.
func (s *Server) Setenv(tb testing.TB) {
	for name, value := range s.Env() {
		tb.Setenv(name, value)
	}
}

// encode and decode panic because their input is the SDK's own JSON, or this package's.
func encode[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func decode[T any](encoded []byte) (value T) {
	if err := json.Unmarshal(encoded, &value); err != nil {
		panic(err)
	}
	return value
}
