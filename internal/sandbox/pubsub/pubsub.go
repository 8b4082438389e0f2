// Package pubsub is a local stand-in for Pub/Sub. It wraps Google's own fake, pstest, and adds
// what that lacks: the service's size limits, permission checks and injected faults.
package pubsub

import (
	"context"
	"net"
	"sync"

	"cloud.google.com/go/iam/apiv1/iampb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	maxRequestBytes   = 10_000_000
	maxAttributeBytes = 1024
)

// A Hook sees each request to publish before it is carried out. It may block, and its error becomes the reply.
type Hook func(context.Context, *pubsubpb.PublishRequest) error

// A Server is Pub/Sub's gRPC API on a loopback port.
type Server struct {
	fake     *pstest.Server
	front    *grpc.Server
	listener net.Listener

	mu        sync.Mutex
	hook      Hook
	forbidden map[string]bool
}

// Start starts a server with no topics.
func Start() (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	// pstest's own gRPC server accepts only 4 MB, so clients connect to a second server in front of it.
	s := &Server{
		fake: pstest.NewServerWithAddress("127.0.0.1:0"), front: grpc.NewServer(grpc.MaxRecvMsgSize(2 * maxRequestBytes)),
		listener: listener, forbidden: map[string]bool{},
	}
	pubsubpb.RegisterPublisherServer(s.front, publisher{PublisherServer: &s.fake.GServer, server: s})
	pubsubpb.RegisterSubscriberServer(s.front, &s.fake.GServer)
	iampb.RegisterIAMPolicyServer(s.front, policies{server: s})
	go func() { _ = s.front.Serve(listener) }()
	return s, nil
}

// Addr is the value for PUBSUB_EMULATOR_HOST.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close stops the server.
func (s *Server) Close() {
	s.front.Stop()
	_ = s.fake.Close() // it always returns nil
}

// AddTopic creates a topic, given its full name, unless it exists.
func (s *Server) AddTopic(name string) {
	_, _ = s.fake.GServer.CreateTopic(context.Background(), &pubsubpb.Topic{Name: name}) // fails only if the topic exists
}

// Messages returns every message published so far, in order.
func (s *Server) Messages() []*pstest.Message { return s.fake.Messages() }

// SetHook replaces the hook. nil removes it.
func (s *Server) SetHook(hook Hook) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// SetForbidden takes away, or gives back, every caller's permission to publish to a topic.
func (s *Server) SetForbidden(topic string, forbidden bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forbidden[topic] = forbidden
}

func (s *Server) rulesFor(topic string) (hook Hook, forbidden bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hook, s.forbidden[topic]
}

type publisher struct {
	pubsubpb.PublisherServer
	server *Server
}

func (p publisher) Publish(ctx context.Context, request *pubsubpb.PublishRequest) (*pubsubpb.PublishResponse, error) {
	hook, forbidden := p.server.rulesFor(request.GetTopic())
	if forbidden {
		return nil, status.Error(codes.PermissionDenied, "User not authorized to perform this action.")
	}
	if err := checkSize(request); err != nil {
		return nil, err
	}
	if _, err := p.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: request.GetTopic()}); err != nil {
		return nil, err
	}
	if hook != nil {
		if err := hook(ctx, request); err != nil {
			return nil, err
		}
	}
	return p.PublisherServer.Publish(ctx, request)
}

func checkSize(request *pubsubpb.PublishRequest) error {
	if size := proto.Size(request); size > maxRequestBytes {
		return status.Errorf(codes.InvalidArgument, "the request has %d bytes, and the limit is %d", size, maxRequestBytes)
	}
	for _, message := range request.GetMessages() {
		for key, value := range message.GetAttributes() {
			if len(value) > maxAttributeBytes {
				return status.Errorf(codes.InvalidArgument, "attribute %q has %d bytes, and the limit is %d", key, len(value), maxAttributeBytes)
			}
		}
	}
	return nil
}

type policies struct {
	iampb.UnimplementedIAMPolicyServer
	server *Server
}

// TestIamPermissions grants nothing on a missing topic, as IAM's reference says.
func (p policies) TestIamPermissions(ctx context.Context, request *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	reply := new(iampb.TestIamPermissionsResponse)
	_, forbidden := p.server.rulesFor(request.GetResource())
	if _, err := p.server.fake.GServer.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: request.GetResource()}); err == nil && !forbidden {
		reply.Permissions = request.GetPermissions()
	}
	return reply, nil
}
