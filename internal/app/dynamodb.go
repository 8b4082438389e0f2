package app

import (
	"context"

	"github.com/kindsync/kindsync/internal/bqsync"
	dynamosource "github.com/kindsync/kindsync/internal/bqsync/source/dynamodb"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/awsclient"
	"github.com/kindsync/kindsync/internal/messaging/dynamodb"
	"github.com/kindsync/kindsync/internal/preflight"
)

// connectDynamoDB returns the chat store and the DynamoDB tables that may be synced. Without MESSAGING_TABLE_PREFIX it
// does not even read the AWS settings.
func connectDynamoDB(ctx context.Context, c config.Config) (_ messaging.Store, mirrored dynamosource.System, _ error) {
	if c.MessagingTablePrefix == "" {
		return nil, mirrored, nil
	}
	client, err := awsclient.New(context.WithoutCancel(ctx))
	if err != nil {
		return nil, mirrored, err
	}
	t := messaging.TableNames(c.MessagingTablePrefix)
	if mirrored = (dynamosource.System{Client: dynamosource.New(client).WithChatTables(c.MessagingTablePrefix), Tables: c.DynamoDBSourceTables}); len(mirrored.Tables) == 0 {
		mirrored.Tables = t[:]
	}
	return dynamodb.NewInDynamoDB(client, t[0], t[1], t[2], t[3], t[4], t[5]), mirrored, nil
}

// dynamoDBChecks returns nil if DynamoDB is off.
func dynamoDBChecks(chats messaging.Store, mirrored dynamosource.System, service *bqsync.Service) *preflight.DynamoDB {
	if chats == nil {
		return nil
	}
	return &preflight.DynamoDB{
		ProbeChats: chats.Probe, ProbeSource: mirrored.Probe,
		Mirrored: func(ctx context.Context) ([]string, error) { return service.FollowedKinds(ctx, dynamosource.Name) },
	}
}
