package notify

import (
	"context"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/iam/apiv1/iampb"
	pubsub "cloud.google.com/go/pubsub/v2/apiv1"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/api/option"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kindsync/kindsync/internal/config"
)

const (
	// callTimeout is short because a request to cancel a run waits for the first attempt.
	callTimeout       = 5 * time.Second
	publishPermission = "pubsub.topics.publish"
)

// once turns off the client's retries, which would hide the cause of a failure behind a timeout.
var once = gax.WithRetry(func() gax.Retryer { return nil })

// Topics calls Pub/Sub. It creates its client on first use, so a service without notify settings never creates one.
//
// It uses the low-level client, which does not batch, because Cloud Run gives an instance no CPU between
// requests to send a batch with.
type Topics struct {
	config  config.Config
	options []option.ClientOption

	mu     sync.Mutex
	client *pubsub.TopicAdminClient
}

// NewTopics does no I/O. The result has to be closed.
func NewTopics(c config.Config, options ...option.ClientOption) *Topics {
	return &Topics{config: c, options: options}
}

// Publish returns nil once Pub/Sub has stored the message, and a problem if someone has to fix the topic or
// its permissions.
func (t *Topics) Publish(ctx context.Context, name string, message *pubsubpb.PubsubMessage) error {
	return t.call(ctx, name, func(ctx context.Context, client *pubsub.TopicAdminClient, topic string) error {
		_, err := client.Publish(ctx, &pubsubpb.PublishRequest{Topic: topic, Messages: []*pubsubpb.PubsubMessage{message}}, once)
		return err
	})
}

// Check predicts the error of Publish, as far as that is possible without sending a message.
func (t *Topics) Check(ctx context.Context, name string) error {
	return t.call(ctx, name, func(ctx context.Context, client *pubsub.TopicAdminClient, topic string) error {
		granted, err := client.TestIamPermissions(ctx, &iampb.TestIamPermissionsRequest{Resource: topic, Permissions: []string{publishPermission}}, once)
		hasIAM := status.Code(err) != codes.Unimplemented // emulators have none
		if hasIAM && (err != nil || slices.Contains(granted.GetPermissions(), publishPermission)) {
			return err
		}
		// IAM may answer for a missing topic as it does for a forbidden one.
		if _, err = client.GetTopic(ctx, &pubsubpb.GetTopicRequest{Topic: topic}, once); err == nil && hasIAM {
			return status.Error(codes.PermissionDenied, publishPermission)
		}
		return err
	})
}

func (t *Topics) call(ctx context.Context, name string, do func(ctx context.Context, client *pubsub.TopicAdminClient, topic string) error) error {
	topic, err := resolve(t.config, name)
	if err != nil {
		return err
	}
	client, err := t.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return explain(t.config, topic, do(ctx, client, topic.String()))
}

func (t *Topics) connect() (_ *pubsub.TopicAdminClient, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client == nil {
		// The client's credentials keep this context, so it cannot be a request's.
		t.client, err = pubsub.NewTopicAdminClient(context.Background(), t.options...)
	}
	return t.client, err
}

// Close closes the client, if there is one.
func (t *Topics) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client == nil {
		return nil
	}
	return t.client.Close()
}
