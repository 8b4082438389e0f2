//go:build dynamodb

package dynamodb_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	dynamosource "github.com/kindsync/kindsync/internal/bqsync/source/dynamodb"
	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
	"github.com/kindsync/kindsync/internal/problem"
)

// keyNames are awkward keys of each type. DynamoDB's JSON writes them as the path does.
var keyNames = map[string][]string{
	"S": {"a", "__key__", "7", "é/# %", strings.Repeat("long", 256)},
	"N": {"0", "-1.5", "0.001", "1000", "12345678901234567890123456789012345678"},
	"B": {"AA==", "/w==", "/+8A", "YQ==", "AAA="},
}

// createTable fills a table with an item for every combination of keyNames, and returns its name and their paths.
func createTable(t *testing.T, backend *dynamotest.Backend, keyTypes []string) (table string, paths []string) {
	table = messaging.TableNames(backend.Prefix(t))[0]
	do := func(operation, members string) {
		body := fmt.Appendf(nil, `{"TableName": %q, %s}`, table, members)
		if reply := backend.Handle(dynamotest.Call{Operation: operation, Body: body}); reply.Status != http.StatusOK {
			t.Fatalf("%s: %s", operation, reply.Body)
		}
	}
	var schema, definitions []string
	items, paths := []string{`"v": {"SS": ["b", "a"]}`}, []string{""}
	for i, keyType := range keyTypes {
		schema = append(schema, fmt.Sprintf(`{"AttributeName": "k%d", "KeyType": %q}`, i, []string{"HASH", "RANGE"}[i]))
		definitions = append(definitions, fmt.Sprintf(`{"AttributeName": "k%d", "AttributeType": %q}`, i, keyType))
		var longerItems, longerPaths []string
		for n := range items {
			for _, name := range keyNames[keyType] {
				longerItems = append(longerItems, fmt.Sprintf(`%s, "k%d": {%q: %q}`, items[n], i, keyType, name))
				longerPaths = append(longerPaths, paths[n]+"|"+table+"|"+name)
			}
		}
		items, paths = longerItems, longerPaths
	}
	do("CreateTable", fmt.Sprintf(`"BillingMode": "PAY_PER_REQUEST", "KeySchema": [%s], "AttributeDefinitions": [%s]`,
		strings.Join(schema, ","), strings.Join(definitions, ",")))
	waiter := dynamodb.NewTableExistsWaiter(dynamotest.Serve(t, backend.Handle).Client(1))
	if err := waiter.Wait(t.Context(), &dynamodb.DescribeTableInput{TableName: &table}, 2*time.Minute); err != nil {
		t.Fatal(err)
	}
	for _, item := range items {
		do("PutItem", `"Item": {`+item+`}`)
	}
	return table, paths
}

func TestScanAndLookupAgree(t *testing.T) {
	backend := dynamotest.Start(t)
	faults := dynamotest.NewFaults(func(call dynamotest.Call) dynamotest.Reply {
		if call.Operation == "Scan" {
			call = dynamotest.WithLimit(call, 2)
		}
		return backend.Handle(call)
	}, 3)
	reader := dynamosource.New(dynamotest.Serve(t, faults.Handle).Client(3))

	for _, keyTypes := range [][]string{{"S"}, {"N"}, {"B"}, {"S", "N"}, {"N", "B"}, {"B", "S"}} {
		t.Run(strings.Join(keyTypes, "+"), func(t *testing.T) {
			table, wantPaths := createTable(t, backend, keyTypes)
			var scanned [][]byte
			for segment := range 3 {
				for scan := startScan(t, reader, table, fmt.Sprintf(`{"segment": %d, "segments": 3}`, segment)); !scan.Done(); {
					page, err := scan.Next(t.Context(), 1)
					if err != nil {
						t.Fatal(err)
					}
					scanned = append(scanned, page.Entities...)
				}
			}
			var keys []*datastorepb.Key
			var paths []string
			for _, entity := range scanned {
				key, text := unmarshal(t, entity).GetEntity().GetKey(), ""
				for _, element := range key.GetPath() {
					text += "|" + element.GetKind() + "|" + element.GetName()
				}
				keys, paths = append(keys, key, key), append(paths, text)
			}
			if diff := cmp.Diff(slices.Sorted(slices.Values(wantPaths)), slices.Sorted(slices.Values(paths))); diff != "" {
				t.Errorf("scanned paths (-want +got):\n%s", diff)
			}

			var absent []*datastorepb.Key
			for i := range 110 {
				absent = append(absent, path(table, slices.Repeat([]string{fmt.Sprint(2000 + i)}, len(keyTypes))...))
			}
			found, missing, err := reader.Lookup(t.Context(), table, append(keys, absent...))
			if err != nil {
				t.Fatal(err)
			}
			byKey := func(entities [][]byte) map[string][]*datastorepb.EntityResult {
				all := map[string][]*datastorepb.EntityResult{}
				for _, entity := range entities {
					result := unmarshal(t, entity)
					key := keypath.Text(result.GetEntity().GetKey())
					all[key] = append(all[key], result)
				}
				return all
			}
			if diff := cmp.Diff(byKey(scanned), byKey(found), protocmp.Transform()) + cmp.Diff(absent, missing, protocmp.Transform()); diff != "" {
				t.Errorf("lookup (-want +got):\n%s", diff)
			}
		})
	}

	if _, _, err := reader.Describe(t.Context(), backend.Prefix(t)); !problem.Is(err, problem.NotFound) {
		t.Errorf("describing a missing table: error %v, want a 404", err)
	}
}
