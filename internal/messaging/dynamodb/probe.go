package dynamodb

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/kindsync/kindsync/internal/messaging/awsclient"
	"github.com/kindsync/kindsync/internal/parallel"
)

// probeKey matches no row, so a write that requires the row to exist changes nothing.
var probeKey = key{"kindsync_preflight", "kindsync_preflight"}

func (s *store) Probe(ctx context.Context) error {
	var probes []func() error
	for _, table := range []string{s.messages, s.pointers, s.reactions, s.reactors, s.selfReactions, s.boosts} {
		probes = append(probes, func() error { return s.probeTable(ctx, table) })
	}
	return parallel.Do(probes...)
}

func (s *store) probeTable(ctx context.Context, table string) error {
	k, never := probeKey.item(), new("attribute_exists(pk)")
	for _, action := range []struct {
		name string
		try  func() error
	}{
		{"GetItem", func() error { return s.get(ctx, target{table, probeKey, new(header)}) }},
		{"BatchGetItem", func() error { return s.getEach(ctx, target{table, probeKey, new(header)}) }},
		{"Query", func() error {
			_, err := query[header](ctx, s, span{table: table, partition: probeKey.PK, from: probeKey.SK, to: probeKey.SK})
			return err
		}},
		{"PutItem", func() error {
			_, err := s.client.PutItem(ctx, &dynamodb.PutItemInput{TableName: &table, Item: k, ConditionExpression: never})
			return err
		}},
		{"UpdateItem", func() error {
			_, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
				TableName: &table, Key: k, ConditionExpression: never, UpdateExpression: new("REMOVE row_type"),
			})
			return err
		}},
		{"DeleteItem", func() error {
			_, err := s.client.DeleteItem(ctx, &dynamodb.DeleteItemInput{TableName: &table, Key: k, ConditionExpression: never})
			return err
		}},
	} {
		if err := retry(ctx, otherAttempts, action.try); err != nil && awsclient.ErrorCode(err) != "ConditionalCheckFailedException" {
			return fmt.Errorf("%s on %s: %w", action.name, table, err)
		}
	}
	return nil
}
