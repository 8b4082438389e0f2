package tasks

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"cloud.google.com/go/iam/apiv1/iampb"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	maxDispatchRate = 500
	maxConcurrent   = 5000
	burstSize       = 100
	maxPageSize     = 1000

	locationSyntax = `^projects/([A-Za-z0-9:.-]+)/locations/[a-z0-9-]+`
	queueSyntax    = locationSyntax + `/queues/[A-Za-z0-9-]{1,100}`
)

var (
	locationPattern = regexp.MustCompile(locationSyntax + `$`)
	queuePattern    = regexp.MustCompile(queueSyntax + `$`)
	taskPattern     = regexp.MustCompile(queueSyntax + `/tasks/[A-Za-z0-9_-]{1,500}$`)
)

type queue struct {
	*pb.Queue
	limiter *rate.Limiter
	tasks   map[string]*task
	used    map[string]time.Time // when each task with a caller-chosen name was removed
	due     []*task
	running int
}

// newQueue fills in the limits that config leaves open.
func (s *Server) newQueue(config *pb.Queue) *queue {
	limits := &pb.RateLimits{
		MaxDispatchesPerSecond:  cmp.Or(config.RateLimits.GetMaxDispatchesPerSecond(), maxDispatchRate),
		MaxConcurrentDispatches: cmp.Or(config.RateLimits.GetMaxConcurrentDispatches(), int32(s.opts.MaxConcurrent)),
		MaxBurstSize:            burstSize,
	}
	retry := withDefaults(config.RetryConfig, &pb.RetryConfig{
		MaxAttempts:  int32(s.opts.MaxAttempts),
		MinBackoff:   durationpb.New(s.opts.MinBackoff),
		MaxBackoff:   durationpb.New(s.opts.MaxBackoff),
		MaxDoublings: 16,
	})
	return &queue{
		Queue:   &pb.Queue{Name: config.Name, State: pb.Queue_RUNNING, RateLimits: limits, RetryConfig: retry},
		limiter: rate.NewLimiter(rate.Limit(limits.MaxDispatchesPerSecond), burstSize),
		tasks:   map[string]*task{},
		used:    map[string]time.Time{},
	}
}

func (s *Server) queue(name string) (*queue, error) {
	if !queuePattern.MatchString(name) {
		return nil, invalid("queue name %q is not projects/P/locations/L/queues/Q, with Q at most 100 letters, digits and hyphens", name)
	}
	if q := s.queues[name]; q != nil {
		return q, nil
	}
	return nil, status.Errorf(codes.NotFound, "queue %s does not exist", name)
}

// withQueue applies change to the named queue and returns the result.
func (s *Server) withQueue(name string, change func(*queue)) (*pb.Queue, error) {
	q, err := s.queue(name)
	if err != nil {
		return nil, err
	}
	change(q)
	return proto.CloneOf(q.Queue), nil
}

func (s *Server) purge(q *queue) {
	for _, t := range q.tasks {
		s.remove(t)
	}
}

func (a api) CreateQueue(_ context.Context, req *pb.CreateQueueRequest) (*pb.Queue, error) {
	name, limits := req.Queue.GetName(), req.Queue.GetRateLimits()
	switch _, err := a.queue(name); {
	case err == nil:
		return nil, status.Errorf(codes.AlreadyExists, "queue %s already exists", name)
	case status.Code(err) != codes.NotFound:
		return nil, err
	case !locationPattern.MatchString(req.Parent) || !strings.HasPrefix(name, req.Parent+"/"):
		return nil, invalid("queue %s is not in the parent %q", name, req.Parent)
	case a.deleted[name]:
		return nil, status.Errorf(codes.FailedPrecondition, "a queue named %s existed too recently", name)
	case req.Queue.HttpTarget != nil || req.Queue.AppEngineRoutingOverride != nil:
		return nil, unimplemented("queue-level routing")
	case limits.GetMaxDispatchesPerSecond() < 0 || limits.GetMaxDispatchesPerSecond() > maxDispatchRate:
		return nil, invalid("max_dispatches_per_second must be between 0 and %d", maxDispatchRate)
	case limits.GetMaxConcurrentDispatches() < 0 || limits.GetMaxConcurrentDispatches() > maxConcurrent:
		return nil, invalid("max_concurrent_dispatches must be between 0 and %d", maxConcurrent)
	}
	if err := checkRetryConfig(req.Queue.RetryConfig); err != nil {
		return nil, err
	}
	a.queues[name] = a.newQueue(req.Queue)
	return proto.CloneOf(a.queues[name].Queue), nil
}

func (a api) GetQueue(_ context.Context, req *pb.GetQueueRequest) (*pb.Queue, error) {
	return a.withQueue(req.Name, func(*queue) {})
}

func (a api) PauseQueue(_ context.Context, req *pb.PauseQueueRequest) (*pb.Queue, error) {
	return a.withQueue(req.Name, func(q *queue) { q.State = pb.Queue_PAUSED })
}

func (a api) ResumeQueue(_ context.Context, req *pb.ResumeQueueRequest) (*pb.Queue, error) {
	return a.withQueue(req.Name, func(q *queue) {
		q.State = pb.Queue_RUNNING
		a.dispatch(q)
	})
}

func (a api) PurgeQueue(_ context.Context, req *pb.PurgeQueueRequest) (*pb.Queue, error) {
	return a.withQueue(req.Name, func(q *queue) {
		q.PurgeTime = timestamppb.Now()
		a.purge(q)
	})
}

func (a api) DeleteQueue(_ context.Context, req *pb.DeleteQueueRequest) (*emptypb.Empty, error) {
	_, err := a.withQueue(req.Name, func(q *queue) {
		a.purge(q)
		a.deleted[q.Name] = true
		delete(a.queues, q.Name)
	})
	return new(emptypb.Empty), err
}

func (a api) ListQueues(_ context.Context, req *pb.ListQueuesRequest) (*pb.ListQueuesResponse, error) {
	if req.Filter != "" {
		return nil, unimplemented("queue filters")
	}
	if !locationPattern.MatchString(req.Parent) {
		return nil, invalid("parent %q is not projects/P/locations/L", req.Parent)
	}
	queues, token, err := listPage(a.queues, req.Parent, req.PageSize, req.PageToken)
	reply := &pb.ListQueuesResponse{NextPageToken: token}
	for _, q := range queues {
		reply.Queues = append(reply.Queues, proto.CloneOf(q.Queue))
	}
	return reply, err
}

// TestIamPermissions grants every Cloud Tasks permission on a queue that
// exists. On a missing one it grants none, without an error, as the API says.
func (a api) TestIamPermissions(_ context.Context, req *iampb.TestIamPermissionsRequest) (*iampb.TestIamPermissionsResponse, error) {
	if _, err := a.queue(req.Resource); status.Code(err) == codes.NotFound {
		return new(iampb.TestIamPermissionsResponse), nil
	} else if err != nil {
		return nil, err
	}
	for _, permission := range req.Permissions {
		if !strings.HasPrefix(permission, "cloudtasks.") || strings.Contains(permission, "*") {
			return nil, invalid("permission %q is not valid for a queue", permission)
		}
	}
	return &iampb.TestIamPermissionsResponse{Permissions: req.Permissions}, nil
}

// listPage returns one page of parent's children, by name.
func listPage[T any](all map[string]T, parent string, size int32, token string) (page []T, next string, err error) {
	start, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || size < 0 {
		return nil, "", invalid("the page token or page size is not valid")
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if name < string(start) || !strings.HasPrefix(name, parent+"/") {
			continue
		}
		if len(page) == int(min(cmp.Or(size, maxPageSize), maxPageSize)) {
			return page, base64.RawURLEncoding.EncodeToString([]byte(name)), nil
		}
		page = append(page, all[name])
	}
	return page, "", nil
}
