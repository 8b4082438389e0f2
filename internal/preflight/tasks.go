package preflight

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"google.golang.org/grpc/codes"

	"github.com/kindsync/kindsync/internal/config"
)

// PingPath is the route of the task that proves delivery. It must answer 2xx and do nothing.
const PingPath = "/tasks/ping"

const (
	queueCheck    = "queue"
	enqueueCheck  = "enqueue"
	deliveryCheck = "task delivery"

	tasksAPI     = "cloudtasks.googleapis.com"
	pollInterval = 100 * time.Millisecond
)

// useQueue follows one task from the queue back to the service.
func (c Checker) useQueue(ctx context.Context, id string) []Check {
	found, state := c.findQueue(ctx, id)
	if !state.OK {
		return []Check{state, Blocked(enqueueCheck, state), Blocked(deliveryCheck, state)}
	}
	task, enqueue := c.enqueuePing(ctx, id, found)
	switch {
	case !enqueue.OK:
		return []Check{state, enqueue, Blocked(deliveryCheck, enqueue)}
	case found.GetRetryConfig().GetMaxAttempts() == 1:
		return []Check{state, enqueue, NotChecked(deliveryCheck, "the queue never retries, so it discards a failed task like a delivered one",
			c.queueCommand("update", id, "--max-attempts=100"))}
	}
	return []Check{state, enqueue, c.awaitDelivery(ctx, id, task)}
}

func (c Checker) findQueue(ctx context.Context, id string) (*cloudtaskspb.Queue, Check) {
	if !config.IsQueueID(id) {
		return nil, Failed(queueCheck, fmt.Sprintf("%.120q is not a queue ID", id), "Give the queue's short name: letters, digits and hyphens.")
	}
	found, err := c.Tasks.GetQueue(ctx, &cloudtaskspb.GetQueueRequest{
		Name: fmt.Sprintf("projects/%s/locations/%s/queues/%s", c.Config.Project, c.Config.TasksLocation, id),
	})
	if err == nil && found.GetState() != cloudtaskspb.Queue_RUNNING {
		return nil, Failed(queueCheck, fmt.Sprintf("queue %s is %s", id, found.GetState()), c.queueCommand("resume", id))
	}
	return found, judge(queueCheck, err, c.readingQueue(id))
}

func (c Checker) enqueuePing(ctx context.Context, id string, to *cloudtaskspb.Queue) (*cloudtaskspb.Task, Check) {
	request := &cloudtaskspb.HttpRequest{Url: c.Config.ServiceURL + PingPath, HttpMethod: cloudtaskspb.HttpMethod_POST}
	grants := c.grantOnQueue(id, "roles/cloudtasks.enqueuer")
	if account := c.Config.TasksServiceAccount; account != "" {
		request.AuthorizationHeader = &cloudtaskspb.HttpRequest_OidcToken{
			OidcToken: &cloudtaskspb.OidcToken{ServiceAccountEmail: account, Audience: c.Config.ServiceURL},
		}
		// Enqueueing and acting as the account are refused with the same code.
		grants += " && " + command("gcloud", "iam", "service-accounts", "add-iam-policy-binding", account,
			"--member="+c.member(), "--role=roles/iam.serviceAccountUser", "--project="+c.Config.Project)
	}
	task, err := c.Tasks.CreateTask(ctx, &cloudtaskspb.CreateTaskRequest{
		Parent: to.GetName(),
		Task:   &cloudtaskspb.Task{MessageType: &cloudtaskspb.Task_HttpRequest{HttpRequest: request}},
	})
	return task, judge(enqueueCheck, err, remedies{
		api: tasksAPI, project: c.Config.Project,
		denied: grants, missing: "Set TASKS_SERVICE_ACCOUNT to an account of this project.",
	})
}

// awaitDelivery watches the task until it has gone, which means delivered, or has been refused.
func (c Checker) awaitDelivery(ctx context.Context, id string, task *cloudtaskspb.Task) Check {
	for {
		current, err := c.Tasks.GetTask(ctx, &cloudtaskspb.GetTaskRequest{Name: task.GetName()})
		reply := current.GetLastAttempt().GetResponseStatus()
		switch {
		case isMissing(err):
			return Passed(deliveryCheck)
		case ctx.Err() != nil:
			return NotChecked(deliveryCheck, "the queue did not deliver a task in time", "A new or busy queue can take minutes. Try again.")
		case err != nil:
			return judge(deliveryCheck, err, c.readingQueue(id))
		case codes.Code(reply.GetCode()) != codes.OK || current.GetDispatchCount() > 1:
			return Failed(deliveryCheck,
				fmt.Sprintf("a task sent to %s was not accepted: %s", c.Config.ServiceURL, cmp.Or(reply.GetMessage(), "it is being retried")),
				"Check that SERVICE_URL is the service's address, then run, with the service's name and region: "+
					command("gcloud", "run", "services", "add-iam-policy-binding", "SERVICE", "--region=REGION",
						"--member=serviceAccount:"+c.Config.TasksServiceAccount, "--role=roles/run.invoker", "--project="+c.Config.Project))
		}
		time.Sleep(pollInterval)
	}
}

func (c Checker) readingQueue(id string) remedies {
	return remedies{
		api: tasksAPI, project: c.Config.Project,
		denied: c.grantOnQueue(id, "roles/cloudtasks.viewer"), missing: c.queueCommand("create", id),
	}
}

func (c Checker) grantOnQueue(id, role string) string {
	return c.queueCommand("add-iam-policy-binding", id, "--member="+c.member(), "--role="+role)
}

func (c Checker) queueCommand(verb, id string, flags ...string) string {
	return command(append([]string{"gcloud", "tasks", "queues", verb, id, "--location=" + c.Config.TasksLocation, "--project=" + c.Config.Project}, flags...)...)
}
