// Package preflight tries each call that a sync needs, and gives the command that fixes each failure.
//
// It makes real calls because reading IAM policies would miss groups, conditions and deny rules. It removes whatever it creates.
package preflight

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"al.essio.dev/pkg/shellescape"
	"cloud.google.com/go/bigquery"
	cloudtasks "cloud.google.com/go/cloudtasks/apiv2"
	"cloud.google.com/go/datastore"
	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/notify"
	"github.com/kindsync/kindsync/internal/config"
)

const (
	// timeout is under the 30 s beyond which Cloud Tasks refuses a deadline.
	timeout        = 25 * time.Second
	cleanupTimeout = 5 * time.Second
	// probeName is the kind of the entities that the checks create, and the prefix of their tables' and datasets' names.
	probeName = "kindsync_preflight"
)

// A Checker holds the service's own clients.
type Checker struct {
	Config        config.Config
	Source, State *datastore.Client
	KV            *datastore.Client // optional: only a database other than State's needs checking
	BigQuery      *bigquery.Client
	Tasks         *cloudtasks.Client
	Topics        *notify.Topics
	DynamoDB      *DynamoDB // nil if it is off
	// HashingTables lists the tables that need HASH_KEY.
	HashingTables func(context.Context) ([]bqname.Ref, error)
	// NotifiedTopics lists the stored values of notify.
	NotifiedTopics func(context.Context) ([]string, error)
}

// A Target is where a sync would write. Project and Queue default to the
// service's own. With neither Project nor Dataset, only the service is checked.
type Target struct {
	Project, Dataset, Queue string
	// Notify is a topic to check besides those that are stored.
	Notify string
	// Deep asks for the checks of package deep as well, which need a Dataset.
	Deep bool
}

// A Check is one result. One that could not be made is not OK, and its Problem starts with "not checked".
type Check struct {
	Name    string `json:"name"`
	OK      bool   `json:"ok"`
	Problem string `json:"problem,omitempty"`
	Remedy  string `json:"remedy,omitempty"`
}

// Run makes the checks side by side, and returns them in a fixed order.
func (c Checker) Run(ctx context.Context, target Target) []Check {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var source, state, kv, queue, jobs, hashKey, topics, dynamoDB, destination []Check
	var group sync.WaitGroup
	group.Go(func() { source = []Check{c.readSource(ctx)} })
	group.Go(func() { state = []Check{c.writeDatabase(ctx, "state database", c.State, c.Config.StateDatabase)} })
	if c.KV != nil && c.Config.KVDatabase != c.Config.StateDatabase {
		group.Go(func() { kv = []Check{c.writeDatabase(ctx, "key-value database", c.KV, c.Config.KVDatabase)} })
	}
	group.Go(func() { queue = c.useQueue(ctx, cmp.Or(target.Queue, c.Config.TasksQueue)) })
	group.Go(func() { jobs = []Check{c.createJob(ctx)} })
	group.Go(func() { hashKey = []Check{c.findHashKey(ctx)} })
	group.Go(func() { topics = c.useTopics(ctx, target.Notify) })
	if c.DynamoDB != nil {
		group.Go(func() { dynamoDB = c.useDynamoDB(ctx) })
	}
	if target.Project != "" || target.Dataset != "" {
		group.Go(func() { destination = c.useDestination(ctx, cmp.Or(target.Project, c.Config.Project), target.Dataset) })
	}
	group.Wait()
	return slices.Concat(source, state, kv, queue, jobs, hashKey, topics, dynamoDB, destination)
}

// TryAgain is the remedy for a check that an unexplained error has stopped.
const TryAgain = "Fix what the message names, if anything, and try again."

const notChecked = "not checked: "

// Passed is a check that found nothing wrong.
func Passed(name string) Check { return Check{Name: name, OK: true} }

// Failed is a check that found a problem.
func Failed(name, problem, remedy string) Check {
	return Check{Name: name, Problem: problem, Remedy: remedy}
}

// NotChecked is a check that could not be made.
func NotChecked(name, why, remedy string) Check { return Failed(name, notChecked+why, remedy) }

// Blocked is a check that cannot be made until another one passes.
func Blocked(name string, by Check) Check {
	return NotChecked(name, fmt.Sprintf("it depends on %q", by.Name), "Fix that first.")
}

// remedies holds the commands to suggest when a check finds its API disabled, a permission denied or a resource missing.
type remedies struct {
	api, project    string // what must be enabled, and where
	denied, missing string
}

// judge turns the outcome of a check's calls into its result.
func judge(name string, err error, fixes remedies) Check {
	if err == nil {
		return Passed(name)
	}
	var remedy string
	switch details, ok := apierror.FromError(err); {
	case ok && details.Reason() == "SERVICE_DISABLED":
		remedy = command("gcloud", "services", "enable", fixes.api, "--project="+fixes.project)
	case isDenied(err):
		remedy = fixes.denied
	case isMissing(err):
		remedy = fixes.missing
	}
	if remedy == "" {
		return NotChecked(name, Cause(err), TryAgain)
	}
	return Failed(name, Cause(err), remedy)
}

// An rpcError is a gRPC error. Cause unwraps to one, because status.FromError gives a wrapped error's whole text as the message.
type rpcError interface {
	error
	GRPCStatus() *status.Status
}

// Cause is what the backend said, without the client library's framing.
func Cause(err error) string {
	if rest, ok := errors.AsType[*googleapi.Error](err); ok {
		return cmp.Or(rest.Message, http.StatusText(rest.Code))
	}
	if rpc, ok := errors.AsType[rpcError](err); ok {
		return cmp.Or(rpc.GRPCStatus().Message(), rpc.GRPCStatus().Code().String())
	}
	return err.Error()
}

// isDenied looks at a BigQuery error's reason, because BigQuery also answers 403 when a rate limit is exceeded.
func isDenied(err error) bool {
	if rest, ok := errors.AsType[*googleapi.Error](err); ok {
		return slices.ContainsFunc(rest.Errors, func(item googleapi.ErrorItem) bool { return item.Reason == "accessDenied" })
	}
	return status.Code(err) == codes.PermissionDenied
}

// isMissing covers BigQuery too: its errors carry the matching gRPC code.
func isMissing(err error) bool { return status.Code(err) == codes.NotFound }

func command(words ...string) string { return shellescape.QuoteCommand(words) }

// member is the service's own account, as IAM writes it.
func (c Checker) member() string {
	return "serviceAccount:" + cmp.Or(c.Config.ServiceAccount, "SERVICE_ACCOUNT")
}

func (c Checker) grantOnProject(project, role, condition string) string {
	return command("gcloud", "projects", "add-iam-policy-binding", project, "--member="+c.member(), "--role="+role, "--condition="+condition)
}

func newProbeName() string { return probeName + "_" + rand.Text() }

// remove runs a probe's deletion even if the request has ended.
func remove(ctx context.Context, deleteProbe func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	return deleteProbe(ctx)
}
