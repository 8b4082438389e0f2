package notify

import (
	"cmp"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/googleapis/gax-go/v2/apierror"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/problem"
)

// resolve returns the topic that a value of notify names, or a problem if the service's configuration rules it out.
func resolve(c config.Config, name string) (config.Topic, error) {
	topic, ok := config.ParseTopic(name, c.Project)
	switch {
	case !ok:
		return topic, problem.New(problem.Invalid, fmt.Sprintf("%.100q is not a Pub/Sub topic", name), "Give its ID, or projects/PROJECT/topics/ID.")
	case !c.AllowsTopic(topic):
		return topic, problem.New(problem.Forbidden, fmt.Sprintf("topic %s is in another project, and is not allowed", topic),
			"Add it to the service's ALLOWED_TOPICS; make deploy does that for the topics in NOTIFY.")
	case c.UsesStandIns() && c.PubSubEmulator == "":
		return topic, problem.New(problem.Unavailable, "the service runs against stand-ins, and has none for Pub/Sub", "Set PUBSUB_EMULATOR_HOST.")
	}
	return topic, nil
}

// explain turns Pub/Sub's refusals into problems whose remedy is the command that fixes them. Other errors may
// be transient.
func explain(c config.Config, topic config.Topic, err error) error {
	if err == nil {
		return nil
	}
	gcloud := func(words ...string) string { return shellescape.QuoteCommand(append([]string{"gcloud"}, words...)) }
	grant := gcloud("pubsub", "topics", "add-iam-policy-binding", topic.ID, "--project="+topic.Project,
		"--member=serviceAccount:"+cmp.Or(c.ServiceAccount, "SERVICE_ACCOUNT"), "--role=roles/pubsub.publisher")
	details, _ := apierror.FromError(err)
	switch code := status.Code(err); {
	case details != nil && details.Reason() == "SERVICE_DISABLED":
		project := cmp.Or(strings.TrimPrefix(details.Metadata()["consumer"], "projects/"), c.Project)
		return problem.New(problem.Forbidden, "the Pub/Sub API is not enabled", gcloud("services", "enable", "pubsub.googleapis.com", "--project="+project))
	case code == codes.NotFound && c.PubSubEmulator != "":
		return problem.New(problem.NotFound, fmt.Sprintf("there is no topic %s", topic),
			"Create it in the emulator. The sandbox does so when it is started with -topic "+shellescape.Quote(topic.String()))
	case code == codes.NotFound:
		return problem.New(problem.NotFound, fmt.Sprintf("there is no topic %s", topic),
			gcloud("pubsub", "topics", "create", topic.ID, "--project="+topic.Project)+" && "+grant)
	case code == codes.PermissionDenied:
		return problem.New(problem.Forbidden, fmt.Sprintf("the service may not publish to topic %s", topic), grant)
	case code == codes.InvalidArgument || code == codes.FailedPrecondition:
		return problem.New(problem.Permanent, fmt.Sprintf("topic %s refused the message: %.300s", topic, status.Convert(err).Message()),
			"Use a topic that has no schema, whose encryption key works, and whose storage policy allows the service's region.")
	}
	return fmt.Errorf("topic %s: %w", topic, err)
}
