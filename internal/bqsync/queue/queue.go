// Package queue sends the service's work back to itself through Cloud Tasks.
package queue

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	cloudtasks "cloud.google.com/go/cloudtasks/apiv2"
	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/problem"
)

// Path is the route that tasks are delivered to.
const Path = "/tasks/work"

// FormatVersion is the version of a task's body.
const FormatVersion = 1

// Cloud Tasks refuses a call whose deadline is more than 30 s away.
const callTimeout = 20 * time.Second

// A Task names a run to advance, one leg of a range, or a table to flush. It only refers to stored state, so it is safe to deliver late or
// twice.
type Task struct {
	Version  int    `json:"version"`
	Run      string `json:"run,omitempty"`
	RangeSet string `json:"fan,omitempty"`
	Range    int    `json:"range,omitempty"`
	Leg      int    `json:"leg,omitempty"`
	Flush    string `json:"flush,omitempty"`
	// CatchUp makes the task a catch-up of the table in Flush: it appends the changed keys' entities to the change log, and starts no
	// flush.
	CatchUp bool `json:"catchUp,omitempty"`

	// Cloud Tasks deduplicates tasks with equal bodies. Pass a new Suffix to force another delivery.
	Suffix string    `json:"occasion,omitempty"`
	Due    time.Time `json:"-"`
}

// Queues enqueues tasks on the queues of one location.
type Queues struct {
	Client            *cloudtasks.Client
	Project, Location string
	ServiceURL        string
	ServiceAccount    string // the identity in each delivery's OIDC token; empty if sign-in is off
	Deadline          time.Duration
}

// Check returns a problem unless the queue exists and the service may read it.
func (q *Queues) Check(ctx context.Context, id string) error {
	if !config.IsQueueID(id) {
		return problem.BadParameter("queue", fmt.Sprintf("%.120q is not a queue ID", id),
			"Give the queue's short name: letters, digits and hyphens.")
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := q.Client.GetQueue(ctx, &cloudtaskspb.GetQueueRequest{Name: q.name(id)}, retries())
	return q.explain(id, err)
}

// Enqueue schedules a task. It succeeds if the queue has already seen an equal task.
func (q *Queues) Enqueue(ctx context.Context, id string, task Task) error {
	task.Version = FormatVersion
	body, err := json.Marshal(task)
	if err != nil {
		return err
	}
	request := &cloudtaskspb.HttpRequest{
		Url:        q.ServiceURL + Path,
		HttpMethod: cloudtaskspb.HttpMethod_POST,
		Headers:    map[string]string{"Content-Type": "application/json"},
		Body:       body,
	}
	if q.ServiceAccount != "" {
		request.AuthorizationHeader = &cloudtaskspb.HttpRequest_OidcToken{
			OidcToken: &cloudtaskspb.OidcToken{ServiceAccountEmail: q.ServiceAccount, Audience: q.ServiceURL},
		}
	}
	named := &cloudtaskspb.Task{
		// The name is a hash of the body, which deduplicates tasks. Sequential names would slow the queue down.
		Name:             fmt.Sprintf("%s/tasks/%x", q.name(id), sha256.Sum224(body)),
		MessageType:      &cloudtaskspb.Task_HttpRequest{HttpRequest: request},
		DispatchDeadline: durationpb.New(q.Deadline),
	}
	if !task.Due.IsZero() {
		named.ScheduleTime = timestamppb.New(task.Due)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = q.Client.CreateTask(ctx, &cloudtaskspb.CreateTaskRequest{Parent: q.name(id), Task: named}, retries())
	if status.Code(err) == codes.AlreadyExists {
		return nil
	}
	return q.explain(id, err)
}

func (q *Queues) name(id string) string {
	return fmt.Sprintf("projects/%s/locations/%s/queues/%s", q.Project, q.Location, id)
}

func retries() gax.CallOption {
	return gax.WithRetry(func() gax.Retryer {
		return gax.OnCodes([]codes.Code{codes.Unavailable, codes.Internal, codes.Aborted, codes.ResourceExhausted},
			gax.Backoff{Initial: 50 * time.Millisecond, Max: 2 * time.Second})
	})
}

func (q *Queues) explain(id string, err error) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.NotFound, codes.FailedPrecondition:
		return problem.BadParameter("queue", fmt.Sprintf("there is no usable queue %q in %s", id, q.Location),
			fmt.Sprintf("Name another, or run: gcloud tasks queues create %s --location=%s --project=%s", id, q.Location, q.Project))
	case codes.PermissionDenied:
		return problem.New(problem.Forbidden, fmt.Sprintf("parameter queue: the service may not use queue %q", id),
			"Call /preflight?queue="+id+" for the command that grants it.")
	}
	return fmt.Errorf("queue %s: %w", id, err)
}
