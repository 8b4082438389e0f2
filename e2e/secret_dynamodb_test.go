//go:build dynamodb

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// attributeOf converts what a planter makes, except for keys and meanings, which DynamoDB lacks.
func attributeOf(value any) types.AttributeValue {
	switch value := value.(type) {
	case string:
		return &types.AttributeValueMemberS{Value: value}
	case int:
		return &types.AttributeValueMemberN{Value: fmt.Sprint(value)}
	case []byte:
		return &types.AttributeValueMemberB{Value: value}
	case list:
		elements := new(types.AttributeValueMemberL)
		for _, element := range value {
			elements.Value = append(elements.Value, attributeOf(element))
		}
		return elements
	case props:
		members := map[string]types.AttributeValue{}
		for name, member := range value {
			members[name] = attributeOf(member)
		}
		return &types.AttributeValueMemberM{Value: members}
	}
	return &types.AttributeValueMemberNULL{Value: true}
}

func TestDynamoDBSecretsNeverLeaveAndAllElseArrives(t *testing.T) {
	e, client, prefix := startWithDynamoDB(t, 4)
	e.Kind = prefix + "message_pointers"
	var p planter
	for i, holder := range append([]string{"JSON blob", "v1", "legacy"}, jsonHolders...) {
		form := jsonLeaves[i%len(jsonLeaves)]
		leaves := []shape{{Name: "ssn", Form: form}, {Name: "email", Form: form}, {Name: "note", Form: form}}
		item := p.members(append([]shape{{Name: "a", Form: holder, Packing: []string{"gzip"}, Members: leaves}}, leaves...), "", "")
		item["pk"], item["sk"] = holder, "s"
		_, err := client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &e.Kind, Item: attributeOf(item).(*types.AttributeValueMemberM).Value})
		e.Must(err)
	}
	named := func(name string) rule {
		return rule{name, func(path string) bool { return strings.HasSuffix(path, name) }}
	}
	s := &secrecy{
		env: e, taps: deployTapped(e, settings{"MESSAGING_TABLE_PREFIX": prefix, "BATCH_SIZE": "8"}),
		rules: rules{exclude: named("ssn"), hash: named("email")}, plants: p.plants,
	}
	for _, json := range []string{"reset=json", "json=^a$"} {
		s.Sync(append(s.rules.parameters(), "source=dynamodb", json)...)
		s.wantHeld("the table after "+json, s.uncovered(s.Rows()), p.plants)
	}
	s.wantNoneLeft()
}
