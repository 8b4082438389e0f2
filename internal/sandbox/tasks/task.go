package tasks

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	pb "cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/sandbox/tasks/loopback"
)

const (
	maxTaskBytes   = 100 << 10
	maxHeaderBytes = 80 << 10
	maxURLLength   = 2083
	maxSchedule    = 30 * 24 * time.Hour
	nameBlocked    = 24 * time.Hour

	minDispatchDeadline     = 15 * time.Second
	defaultDispatchDeadline = 10 * time.Minute
	maxDispatchDeadline     = 30 * time.Minute
)

type task struct {
	*pb.Task
	queue      *queue
	url        *url.URL
	chosenName bool
	timer      *time.Timer
	executions int     // attempts answered with anything but a 5xx
	previous   outcome // of the last attempt
}

func (t *task) removed() bool { return t.queue.tasks[t.Name] != t }

// view is the task as the API shows it: without its body, unless asked for in full.
func (t *task) view(v pb.Task_View) *pb.Task {
	shown := proto.CloneOf(t.Task)
	if shown.View = cmp.Or(v, pb.Task_BASIC); shown.View == pb.Task_BASIC {
		shown.GetHttpRequest().Body = nil
	}
	return shown
}

func (a api) CreateTask(_ context.Context, req *pb.CreateTaskRequest) (*pb.Task, error) {
	q, err := a.queue(req.Parent)
	if err != nil {
		return nil, err
	}
	if err := checkTask(q.Name, req.Task); err != nil {
		return nil, err
	}
	target, err := checkRequest(q.Name, req.Task.GetHttpRequest())
	if err != nil {
		return nil, err
	}
	if _, err := loopback.Resolve(target.Hostname()); err != nil && len(a.targets) == 0 {
		return nil, invalid("%v", err)
	}
	name, now := req.Task.Name, time.Now()
	if q.tasks[name] != nil || now.Sub(q.used[name]) < nameBlocked {
		return nil, status.Errorf(codes.AlreadyExists, "task %s exists, or existed too recently", name)
	}

	request := proto.CloneOf(req.Task.GetHttpRequest())
	request.HttpMethod = cmp.Or(request.HttpMethod, pb.HttpMethod_POST)
	t := &task{queue: q, url: target, chosenName: name != "", Task: &pb.Task{
		Name:             cmp.Or(name, fmt.Sprintf("%s/tasks/%d", q.Name, a.rand.Uint64())),
		MessageType:      &pb.Task_HttpRequest{HttpRequest: request},
		CreateTime:       timestamppb.New(now.Truncate(time.Second)),
		DispatchDeadline: cmp.Or(req.Task.DispatchDeadline, durationpb.New(defaultDispatchDeadline)),
		RetryConfig:      req.Task.RetryConfig,
	}}
	q.tasks[t.Name] = t
	a.stats.Created++
	a.addPending(1)
	a.schedule(t, max(0, req.Task.ScheduleTime.AsTime().Sub(now)))
	if a.roll(a.faults.LostReplies) {
		return nil, errUnavailable
	}
	return t.view(req.ResponseView), nil
}

func checkTask(queue string, t *pb.Task) error {
	switch deadline := t.GetDispatchDeadline().AsDuration(); {
	case t.GetAppEngineHttpRequest() != nil:
		return unimplemented("App Engine targets")
	case t.GetHttpRequest() == nil:
		return invalid("the task has no HTTP request")
	case t.Name != "" && !taskPattern.MatchString(t.Name):
		return invalid("task name %q is not QUEUE/tasks/ID, with ID at most 500 letters, digits, hyphens and underscores", t.Name)
	case t.Name != "" && queueOf(t.Name) != queue:
		return invalid("task %s is not in the parent queue %s", t.Name, queue)
	case proto.Size(t) > maxTaskBytes:
		return invalid("task size too large: %d bytes, and the limit is %d", proto.Size(t), maxTaskBytes)
	case t.ScheduleTime != nil && (!t.ScheduleTime.IsValid() || time.Until(t.ScheduleTime.AsTime()) > maxSchedule):
		return invalid("schedule_time must be at most 30 days ahead")
	case t.DispatchDeadline != nil && (deadline < minDispatchDeadline || deadline > maxDispatchDeadline):
		return invalid("dispatch_deadline must be between %v and %v", minDispatchDeadline, maxDispatchDeadline)
	}
	return checkRetryConfig(t.RetryConfig)
}

func checkRequest(queue string, r *pb.HttpRequest) (*url.URL, error) {
	headerBytes := 0
	for name, value := range r.Headers {
		if name == "" || strings.ContainsAny(name, " :\r\n\x00") || strings.ContainsAny(value, "\r\n\x00") {
			return nil, invalid("header %q is not a valid HTTP header", name)
		}
		headerBytes += len(name) + len(value)
	}
	target, err := url.Parse(r.Url)
	switch method := cmp.Or(r.HttpMethod, pb.HttpMethod_POST); {
	case err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Host == "":
		return nil, invalid("the URL must be valid and start with http:// or https://")
	case len(target.String()) > maxURLLength:
		return nil, invalid("the URL is longer than %d characters", maxURLLength)
	case headerBytes >= maxHeaderBytes:
		return nil, invalid("the headers must be smaller than %d bytes", maxHeaderBytes)
	case len(r.Body) > 0 && method != pb.HttpMethod_POST && method != pb.HttpMethod_PUT && method != pb.HttpMethod_PATCH:
		return nil, invalid("a %s request cannot have a body", method)
	case r.GetOauthToken() != nil:
		return nil, unimplemented("OAuth tokens")
	case r.GetOidcToken() != nil:
		return target, checkAccount(queue, r.GetOidcToken().ServiceAccountEmail)
	}
	return target, nil
}

func checkAccount(queue, email string) error {
	_, domain, ok := strings.Cut(email, "@")
	if !ok {
		return invalid("the OIDC token needs a service account's email address")
	}
	// Only an address in this domain shows which project owns the account.
	owner, ok := strings.CutSuffix(domain, ".iam.gserviceaccount.com")
	if project := queuePattern.FindStringSubmatch(queue)[1]; ok && owner != project {
		return invalid("service account %s is not in the queue's project, %s", email, project)
	}
	return nil
}

func queueOf(taskName string) string { return path.Dir(path.Dir(taskName)) }

func (s *Server) task(name string) (*task, error) {
	if !taskPattern.MatchString(name) {
		return nil, invalid("%q is not a task name", name)
	}
	q, err := s.queue(queueOf(name))
	if err != nil {
		return nil, err
	}
	if t := q.tasks[name]; t != nil {
		return t, nil
	}
	return nil, status.Errorf(codes.NotFound, "task %s does not exist", name)
}

func (a api) GetTask(_ context.Context, req *pb.GetTaskRequest) (*pb.Task, error) {
	t, err := a.task(req.Name)
	if err != nil {
		return nil, err
	}
	return t.view(req.ResponseView), nil
}

func (a api) DeleteTask(_ context.Context, req *pb.DeleteTaskRequest) (*emptypb.Empty, error) {
	t, err := a.task(req.Name)
	if err != nil {
		return nil, err
	}
	a.remove(t)
	return new(emptypb.Empty), nil
}

func (a api) ListTasks(_ context.Context, req *pb.ListTasksRequest) (*pb.ListTasksResponse, error) {
	q, err := a.queue(req.Parent)
	if err != nil {
		return nil, err
	}
	tasks, token, err := listPage(q.tasks, q.Name, req.PageSize, req.PageToken)
	reply := &pb.ListTasksResponse{NextPageToken: token}
	for _, t := range tasks {
		reply.Tasks = append(reply.Tasks, t.view(req.ResponseView))
	}
	return reply, err
}

func (s *Server) remove(t *task) {
	t.timer.Stop()
	delete(t.queue.tasks, t.Name)
	if t.chosenName {
		t.queue.used[t.Name] = time.Now()
	}
	s.addPending(-1)
}
