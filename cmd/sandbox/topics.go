package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"

	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/sandbox"
	"github.com/kindsync/kindsync/internal/sandbox/pubsub"
)

func (o *options) addTopic(value string) error {
	topic, ok := config.ParseTopic(value, sandbox.Project)
	if !ok {
		return errors.New("want a Pub/Sub topic's ID, such as runs, or projects/PROJECT/topics/ID")
	}
	o.topics = append(o.topics, topic)
	return nil
}

// watchTopics creates the topics and prints the messages published to them.
// The Pub/Sub stand-in speaks only gRPC, so a user could do neither with curl.
func watchTopics(server *pubsub.Server, topics []config.Topic, out io.Writer) {
	if len(topics) == 0 {
		return
	}
	for _, topic := range topics {
		server.AddTopic(topic.String())
	}
	server.SetHook(func(_ context.Context, request *pubsubpb.PublishRequest) error {
		for _, message := range request.GetMessages() {
			fmt.Fprintf(out, "Published to %s with %v:\n%s\n", request.GetTopic(), message.GetAttributes(), message.GetData())
		}
		return nil
	})
}

// topicAdvice tells the user how to try the notify parameter.
func (o options) topicAdvice() string {
	if len(o.topics) == 0 {
		return "To try notify=runs, start the sandbox with -topic runs. That makes the topic, and prints its messages."
	}
	return fmt.Sprintf("Add notify=%s to a sync, and its message is printed here.", o.topics[0])
}
