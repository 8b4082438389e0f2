//go:build dynamodb

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

const fromDynamoDB = "source=dynamodb"

func sendHello(e *env, chat string) {
	e.TB.Helper()
	callChat(e, http.MethodPost, "/messages?chat="+chat, `{"clientId": "1", "sender": "ann", "content": {"text": "Hello"}, "time": "2026-01-02T15:04:05.12Z"}`)
}

// useEveryAttribute follows sendHello, and leaves every sort of row with every optional attribute.
func useEveryAttribute(e *env, chat string) {
	e.TB.Helper()
	in := "?chat=" + chat
	callChat(e, http.MethodPost, "/messages"+in, `{"clientId": "2", "content": 2}`)
	callChat(e, http.MethodPatch, "/messages/2"+in, `{"content": 3, "expectedEventSeq": 2}`)
	callChat(e, http.MethodDelete, "/messages/2"+in+"&expectedEventSeq=3&by=mod", "")
	callChat(e, http.MethodPost, "/pointers"+in, `{"user": "bob", "kind": "read", "messageId": 1}`)
	callChat(e, http.MethodPost, "/pointers"+in, `{"user": "bob", "kind": "delivered", "messageId": 2}`)
	callChat(e, http.MethodPut, "/messages/1/reactions"+in+"&user=bob&emoji=x", "")
	callChat(e, http.MethodPost, "/messages/1/boosts"+in+"&user=cy&emoji=x", `{"id": "b", "amount": 5, "detail": {}}`)
}

func chatMirrors(e *env, prefix string) (mirrors []*env) {
	for _, table := range messaging.TableNames(prefix) {
		mirror := *e
		mirror.Kind = table
		mirrors = append(mirrors, &mirror)
	}
	return mirrors
}

func documentedQuery(e *env) string {
	page, err := os.ReadFile("../docs/dynamodb.md")
	e.Must(err)
	query := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(page)[1]
	return strings.ReplaceAll(string(query), "chat.prod_messages", "$T")
}

func TestDynamoDBDocumentedQueryWorksFromTheFirstMessage(t *testing.T) {
	e, _, prefix := startWithDynamoDB(t, 100)
	e.Kind = prefix + "messages"
	sendHello(e, "general")
	e.Sync(fromDynamoDB)
	e.WantQuery(documentedQuery(e), "[[1 ann Hello 2026-01-02 15:04:05.12 +0000 UTC]]")
}

func TestDynamoDBChatTablesHaveEveryColumnBeforeAnyRow(t *testing.T) {
	e, _, prefix := startWithDynamoDB(t, 3)
	var declared []string
	for _, mirror := range chatMirrors(e, prefix) {
		mirror.Sync(fromDynamoDB)
		declared = append(declared, columns(mirror.Metadata().Schema))
	}
	sendHello(e, "general")
	useEveryAttribute(e, "general")
	for i, mirror := range chatMirrors(e, prefix) {
		mirror.Sync(fromDynamoDB)
		want(t, "the columns of "+mirror.Kind, columns(mirror.Metadata().Schema), declared[i])
		mirror.WantQuery("SELECT COUNT(*) > 0, COUNT(__overflow__) FROM $T", "[[true 0]]")
		for _, column := range mirror.Metadata().Schema {
			if strings.HasSuffix(column.Name, "_at") && column.Name != "expires_at" {
				want(t, "the type of "+column.Name, column.Type, "TIMESTAMP")
			}
		}
		wantChanges(t, mirror.Sync(fromDynamoDB), 0, 0, 0)
	}
}

func TestDynamoDBAmountsAreExact(t *testing.T) {
	e, _, prefix := startWithDynamoDB(t, 100)
	mirrors := chatMirrors(e, prefix)
	reactions, boosts := mirrors[2], mirrors[5]
	sendHello(e, "c")
	// A double holds the second amount and not the first, and only the first is an int64.
	for i, amount := range []string{"9007199254740993", "10000000000000000000", "8437736874454810622"} {
		callChat(e, http.MethodPost, "/messages/1/boosts?chat=c&user=bob&emoji=x", fmt.Sprintf(`{"id": "%d", "amount": %s}`, i, amount))
		boosts.Sync(fromDynamoDB, "history=7d")
	}
	reactions.Sync(fromDynamoDB)
	boosts.WantQuery("SELECT CAST(MIN(amount) AS STRING), CAST(SUM(amount) AS STRING), COUNT(__overflow__) FROM $T", "[[9007199254740993 18446744073709551615 0]]")
	reactions.WantQuery("SELECT CAST(r.boost_total AS STRING), CAST(s.boost_total AS STRING) FROM $T AS r, UNNEST(r.sample) AS s",
		"[[18446744073709551615 18446744073709551615]]")
	for _, change := range []string{"clusterBy=amount", "json=^amount$", "hash=amount", "exclude=amount"} {
		boosts.Sync(fromDynamoDB, change, "discardKept=9")
	}
	boosts.WantQuery("SELECT COUNT(*), COUNT(amount) FROM $T", "[[3 0]]")
}

func TestDynamoDBRestrictionOfAKeyPartIsRefused(t *testing.T) {
	e, _, prefix := startWithDynamoDB(t, 100)
	sendHello(e, "general")
	useEveryAttribute(e, "general")
	mirrors := chatMirrors(e, prefix)
	messages, reactions, reactors, boosts := mirrors[0], mirrors[2], mirrors[3], mirrors[5]
	for _, restriction := range []string{"exclude=user_id", "exclude=USER", "hash=user_id", "include=message_id,emoji"} {
		for _, path := range []string{syncKind, "/bq/table/new"} {
			reactors.Post(path, fromDynamoDB, restriction).WantError(http.StatusBadRequest, "user_id", "part of the key")
		}
	}
	messages.Post(syncKind, fromDynamoDB, "exclude=client_id", "dryRun=true").WantError(http.StatusBadRequest, "client_id", "part of the key")
	boosts.Post(syncKind, fromDynamoDB, "exclude=emoji").WantError(http.StatusBadRequest, "emoji", "version_order")

	absent := func(mirror *env, text string, parameters ...string) {
		t.Helper()
		mirror.Sync(append(parameters, fromDynamoDB)...)
		if rows := mirror.Query("SELECT TO_JSON_STRING(t) FROM $T AS t"); !strings.Contains(rows, "general") || strings.Contains(rows, text) {
			t.Errorf("%s should have the chat's rows without %s: %s", mirror.Kind, text, rows)
		}
	}
	absent(messages, `"ann"`, "exclude=sender_id")
	absent(reactions, `"bob"`, "exclude=user_id")
	absent(boosts, `"x`, "exclude=emoji,version_order")
	reactors.Sync(fromDynamoDB, "include=__key__,emoji")
}

func TestDynamoDBKeyAttributesOfAnyTableCannotBeExcluded(t *testing.T) {
	backend := dynamotest.Start(t)
	server := dynamotest.Serve(t, backend.Handle)
	server.Setenv(t)
	prefix := backend.Prefix(t)
	table := prefix + "people"
	e := sandboxtest.Start(t, options{Settings: settings{"MESSAGING_TABLE_PREFIX": prefix, "DYNAMODB_SOURCE_TABLES": table}})
	_, err := server.Client(1).CreateTable(t.Context(), &dynamodb.CreateTableInput{
		TableName: &table, BillingMode: types.BillingModePayPerRequest,
		KeySchema:            []types.KeySchemaElement{{AttributeName: new("email"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("email"), AttributeType: types.ScalarAttributeTypeS}},
	})
	e.Must(err)
	defer backend.Handle(dynamotest.Call{Operation: "DeleteTable", Body: fmt.Appendf(nil, `{"TableName": %q}`, table)})
	e.Set(1, numbered(1))
	e.Kind = table
	e.Post(syncKind, fromDynamoDB, "exclude=email").WantError(http.StatusBadRequest, "email", "part of the key")

	// The dataset's restriction cannot stop a table that has the keys already, but no run hides the gap.
	e.Sync(fromDynamoDB)
	wantWarning(t, e.Sync("kind=*", "exclude=email"), table, "email", "part of the key")
	wantWarning(t, e.Sync(fromDynamoDB), "email", "part of the key")
	e.Post(syncKind, fromDynamoDB, "table=second").WantError(http.StatusBadRequest, "email", "part of the key")
}

func TestDynamoDBKeyPartThatADatasetRestrictsIsNotReportedAsKeptOut(t *testing.T) {
	e, _, prefix := startWithDynamoDB(t, 100)
	sendHello(e, "general")
	useEveryAttribute(e, "general")
	e.Set(1, numbered(1))
	pointers := chatMirrors(e, prefix)[1]
	pointers.Sync(fromDynamoDB)
	if reply := e.Post(syncKind, "kind=*", "exclude=user_id", "dryRun=true").Want(http.StatusOK); !strings.Contains(string(reply.Body), "user_id is part of the key") {
		t.Errorf("the dry run does not warn: %s", reply.Body)
	}
	parent := e.Sync("kind=*", "exclude=user_id,read_at", "hash=chat_id")
	wantWarning(t, parent, pointers.Kind, "user_id is part of the key", "chat_id is part of the key")
	wantWarning(t, parent, "has not reached 1 table that this request does not sync: "+pointers.Kind+".")
	run := pointers.Sync(fromDynamoDB)
	wantWarning(t, run, "user_id is part of the key")
	want(t, "excluded and hashed", fmt.Sprint(run.Excluded, run.Hashed), "[read_at] []")
	if again := fmt.Sprint(e.Sync("kind=*", "exclude=user_id,read_at", "hash=chat_id").Warnings); strings.Contains(again, "has not reached") {
		t.Errorf("a repeated request warns of a table that has the restrictions: %s", again)
	}
}

func TestDynamoDBIsVerifiedAndRepairedByKey(t *testing.T) {
	e, _, prefix := startWithDynamoDB(t, 2)
	e.Kind = prefix + "message_reactors"
	sendHello(e, "c")
	react := func(method, user string) { callChat(e, method, "/messages/1/reactions?chat=c&emoji=x&user="+user, "") }
	for _, user := range []string{"a", "b", "c", "d", "e"} {
		react(http.MethodPut, user)
	}
	e.Sync(fromDynamoDB)
	found := func(parameters ...string) string {
		v := e.Verify(append(parameters, fromDynamoDB)...).Findings
		want(t, "it advises deep", strings.Contains(fmt.Sprint(v.NotChecked), "deep=true"), false)
		return fmt.Sprintf("%d missing, %d extra, %d damaged, %d undetermined", v.Missing, v.Extra, v.Damaged, v.Undetermined)
	}
	want(t, "after a sync", found(), "0 missing, 0 extra, 0 damaged, 0 undetermined")

	react(http.MethodPut, "f")
	react(http.MethodDelete, "a")
	want(t, "after writes", found(), "1 missing, 1 extra, 0 damaged, 2 undetermined")
	want(t, "a repair", found("repair=true"), "1 missing, 1 extra, 0 damaged, 2 undetermined")
	e.WantQuery("SELECT user_id FROM $T ORDER BY 1", "[[b] [c] [d] [e] [f]]")

	e.Post("/bq/verify", fromDynamoDB, "dryRun=true").Want(http.StatusOK)
	for parameter, name := range map[string]string{"deep=true": "deep", "namespace=a": "namespace", "database=d1234": "database", "maxReads=5": "maxReads"} {
		e.Post("/bq/verify", fromDynamoDB, parameter).WantError(http.StatusBadRequest, "parameter "+name)
	}
}
