//go:build dynamodb

package dynamodb_test

import (
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	dynamosource "github.com/kindsync/kindsync/internal/bqsync/source/dynamodb"
	"github.com/kindsync/kindsync/internal/bqsync/source/sourcetest"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
)

func TestContract(t *testing.T) {
	const items = 50
	backend := dynamotest.Start(t)
	table := backend.ChatTables(t) + "message_pointers"
	client := dynamotest.Serve(t, func(call dynamotest.Call) dynamotest.Reply {
		if call.Operation == "Scan" {
			call = dynamotest.WithLimit(call, 7)
		}
		return backend.Handle(call)
	}).Client(3)
	key := func(n int) map[string]types.AttributeValue {
		return map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: fmt.Sprint("p", n)}, "sk": &types.AttributeValueMemberS{Value: "s"}}
	}
	for n := 1; n <= items; n++ {
		item := key(n)
		item["n"] = &types.AttributeValueMemberN{Value: fmt.Sprint(n)}
		if _, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &table, Item: item}); err != nil {
			t.Fatal(err)
		}
	}
	sourcetest.Run(t, sourcetest.Subject{
		System: dynamosource.System{Client: dynamosource.New(client), Tables: []string{table}}, Kind: table, Entities: items,
		Delete: func(n int) {
			if _, err := client.DeleteItem(t.Context(), &dynamodb.DeleteItemInput{TableName: &table, Key: key(n)}); err != nil {
				t.Error(err)
			}
		},
	})
}
