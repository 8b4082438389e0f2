package dynamodb_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	dynamosource "github.com/kindsync/kindsync/internal/bqsync/source/dynamodb"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
	"github.com/kindsync/kindsync/internal/problem"
)

// description is that of a table with one key, id.
func description(keyType string, items, bytes int) string {
	return fmt.Sprintf(`{"Table": {"ItemCount": %d, "TableSizeBytes": %d, "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
		"AttributeDefinitions": [{"AttributeName": "id", "AttributeType": %q}]}}`, items, bytes, keyType)
}

// scripted returns a Reader of a table with one key, id, whose reads all get the same reply.
func scripted(t *testing.T, keyType string, reply dynamotest.Reply) (*dynamosource.Client, *dynamotest.Server) {
	server := dynamotest.Serve(t, func(call dynamotest.Call) dynamotest.Reply {
		if call.Operation == "DescribeTable" {
			return dynamotest.OK(description(keyType, 7, 900))
		}
		if !bytes.Contains(call.Body, []byte(`"ConsistentRead":true`)) {
			t.Errorf("%s is not strongly consistent", call.Operation)
		}
		return reply
	})
	return dynamosource.New(server.Client(1)), server
}

// startScan starts on the segment or at the position that a stored cursor names.
func startScan(t *testing.T, client *dynamosource.Client, table, cursor string) source.Scan {
	t.Helper()
	reader, err := dynamosource.System{Client: client, Tables: []string{table}}.Open("", table)
	if err != nil {
		t.Fatal(err)
	}
	scan, err := reader.Read(source.Part{Cursor: []byte(cursor)})
	if err != nil {
		t.Fatal(err)
	}
	return scan
}

// mirror returns the entity for an item that has the attribute v, in DynamoDB's JSON.
func mirror(t *testing.T, attribute string) []byte {
	t.Helper()
	reader, _ := scripted(t, "S", dynamotest.OK(`{"Items": [{"id": {"S": "a"}, "v": `+attribute+`}]}`))
	scan := startScan(t, reader, "t", "")
	page, err := scan.Next(t.Context(), 1)
	if err != nil || len(page.Entities) != 1 || !scan.Done() {
		t.Fatalf("the scan gave %d entities and error %v; done: %v", len(page.Entities), err, scan.Done())
	}
	return page.Entities[0]
}

func unmarshal(t *testing.T, entity []byte) *datastorepb.EntityResult {
	t.Helper()
	result := new(datastorepb.EntityResult)
	if err := proto.Unmarshal(entity, result); err != nil {
		t.Fatal(err)
	}
	return result
}

func path(table string, names ...string) *datastorepb.Key {
	key := new(datastorepb.Key)
	for _, name := range names {
		key.Path = append(key.Path, &datastorepb.Key_PathElement{Kind: table, IdType: &datastorepb.Key_PathElement_Name{Name: name}})
	}
	return key
}

func TestValues(t *testing.T) {
	array := func(values ...string) string {
		return `{"arrayValue": {"values": [` + strings.Join(values, ",") + `]}}`
	}
	entity := func(name, value string) string {
		return `{"entityValue": {"properties": {"` + name + `": ` + value + `}}}`
	}
	decimal := func(digits string) string { return `{"stringValue": "` + digits + `", "meaning": 1001}` }
	const one = `{"integerValue": 1}`
	deepLists, deepArrays, deepMaps, deepEntities := `{"L": [{"N": "1"}]}`, array(one), `{"M": {"m": {"N": "1"}}}`, entity("m", one)
	for range 31 {
		deepLists, deepArrays = `{"L": [`+deepLists+`]}`, array(entity("_list", deepArrays))
		deepMaps, deepEntities = `{"M": {"m": `+deepMaps+`}}`, entity("m", deepEntities)
	}
	for _, tc := range [][2]string{
		{`{"NULL": true}`, `{"nullValue": null}`},
		{`{"BOOL": false}`, `{"booleanValue": false}`},
		{`{"S": ""}`, `{"stringValue": ""}`},
		{`{"S": "\ud83d\ude42 \ud83d"}`, `{"stringValue": "🙂 \ufffd"}`},
		{`{"B": ""}`, `{"blobValue": ""}`},
		{`{"B": "/wA="}`, `{"blobValue": "/wA="}`},
		{`{"N": "-9223372036854775808"}`, `{"integerValue": "-9223372036854775808"}`},
		{`{"N": "9007199254740993.00"}`, `{"integerValue": "9007199254740993"}`},
		{`{"N": "1E+3"}`, `{"integerValue": 1000}`},
		{`{"N": "0.10"}`, `{"doubleValue": 0.1}`},
		{`{"N": "100000000000000000000"}`, `{"doubleValue": 1e20}`},
		{`{"N": "1E-130"}`, `{"doubleValue": 1e-130}`},
		{`{"N": "9223372036854775808"}`, decimal("9223372036854775808")},
		{`{"N": "0.10000000000000000001"}`, decimal("0.10000000000000000001")},
		{`{"SS": ["b", "", "a"]}`, array(`{"stringValue": ""}`, `{"stringValue": "a"}`, `{"stringValue": "b"}`)},
		{`{"NS": ["10", "9.5", "1"]}`, array(one, `{"doubleValue": 9.5}`, `{"integerValue": 10}`)},
		{`{"BS": ["/w==", "AA=="]}`, array(`{"blobValue": "AA=="}`, `{"blobValue": "/w=="}`)},
		{`{"M": {}}`, `{"entityValue": {}}`},
		{`{"L": []}`, array()},
		{`{"L": [{"NULL": true}, {"L": []}, {"NS": ["1"]}]}`, array(`{"nullValue": null}`, entity("_list", array()), entity("_list", array(one)))},
		{`{"L": [{"M": {"_list": {"L": []}}}, {"M": {"__list": {"N": "1"}}}]}`, array(entity("__list", array()), entity("___list", one))},
		{deepLists, deepArrays},
		{deepMaps, deepEntities},
	} {
		want := new(datastorepb.EntityResult)
		text := `{"entity": {"key": {"path": [{"kind": "t", "name": "a"}]}, "properties": {"id": {"stringValue": "a"}, "v": ` + tc[1] + `}}}`
		if err := protojson.Unmarshal([]byte(text), want); err != nil {
			t.Fatal(err)
		}
		if got := unmarshal(t, mirror(t, tc[0])); !proto.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", tc[0], got, want)
		}
	}
}

func TestImpossibleKeysAreMissingWithoutARead(t *testing.T) {
	elsewhere := path("t", "a")
	elsewhere.PartitionId = &datastorepb.PartitionId{NamespaceId: "n"}
	for keyType, keys := range map[string][]*datastorepb.Key{
		"S": {path("t"), path("t", ""), path("other", "a"), path("t", "a", "b"), path("t", strings.Repeat("x", 2049)), elsewhere},
		"N": {path("t", "a"), path("t", "1.0"), path("t", "-0"), path("t", "1e999999999"), path("t", strings.Repeat("1", 39)), path("t", "1"+strings.Repeat("0", 126))},
		"B": {path("t", "!"), path("t", "AB=="), path("t", "")},
	} {
		reader, server := scripted(t, keyType, dynamotest.Refusal("ValidationException"))
		_, missing, err := reader.Lookup(t.Context(), "t", keys)
		if diff := cmp.Diff(keys, missing, protocmp.Transform()); diff != "" || err != nil {
			t.Errorf("type %s: error %v after %v; missing (-want +got):\n%s", keyType, err, server.TakeCalls(), diff)
		}
	}
}

// A run reads an item again by its row's key, which must therefore parse.
func TestTheLongestPartitionKeysLeadBackToTheirItems(t *testing.T) {
	for keyType, id := range map[string]string{
		"S": "x" + strings.Repeat("名", 682),
		"B": base64.StdEncoding.EncodeToString(make([]byte, 2048)),
	} {
		items := fmt.Sprintf(`[{"id": {%q: %q}}]`, keyType, id)
		reader, _ := scripted(t, keyType, dynamotest.OK(`{"Items": `+items+`, "Responses": {"t": `+items+`}}`))
		page, err := startScan(t, reader, "t", "").Next(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		key, err := keypath.ParseText(keypath.Text(unmarshal(t, page.Entities[0]).Entity.Key), "")
		if err != nil {
			t.Fatalf("type %s: %v", keyType, err)
		}
		others := []*datastorepb.Key{path("t", id), path("t", id[:4], id[4:])}
		found, missing, err := reader.Lookup(t.Context(), "t", append(others, key))
		if err != nil || len(found) != 1 || !bytes.Equal(found[0], page.Entities[0]) || !slices.Equal(missing, others) {
			t.Errorf("type %s: found %d and missed %d, with error %v", keyType, len(found), len(missing), err)
		}
	}
}

func TestALookupRefusesAValueOfAnUnknownType(t *testing.T) {
	reader, _ := scripted(t, "S", dynamotest.OK(`{"Responses": {"t": [{"id": {"S": "a"}, "v": {"VECTOR": []}}]}}`))
	if found, _, err := reader.Lookup(t.Context(), "t", []*datastorepb.Key{path("t", "a")}); !problem.Is(err, problem.Permanent) {
		t.Errorf("found %d, with the error %v", len(found), err)
	}
}

func TestDescribe(t *testing.T) {
	reader, _ := scripted(t, "S", dynamotest.Reply{})
	if items, size, err := reader.Describe(t.Context(), "t"); items != 7 || size != 900 || err != nil {
		t.Errorf("Describe = %d, %d, %v, want 7 items of 900 bytes", items, size, err)
	}
}

func TestOnlyPermanentFailuresAreProblems(t *testing.T) {
	const transient problem.Kind = -1
	for _, tc := range []struct {
		code, cursor string
		kind         problem.Kind
	}{
		{"ResourceNotFoundException", "", problem.NotFound},
		{"AccessDeniedException", "", problem.Permanent},
		{"ProvisionedThroughputExceededException", "", transient},
		{"InternalServerError", `{"format": 1, "after": ["a"]}`, transient},
		{"ValidationException", `{"format": 1, "after": ["a"]}`, problem.Conflict},
		{"InternalServerError", `{"format": 2, "after": ["a"]}`, problem.Conflict},
		{"InternalServerError", `{"format": 1, "after": ["a", "b"]}`, problem.Conflict},
	} {
		reader, _ := scripted(t, "S", dynamotest.Refusal(tc.code))
		stored := fmt.Sprintf(`{"segments": 1, "cursor": %q}`, base64.StdEncoding.EncodeToString([]byte(tc.cursor)))
		_, err := startScan(t, reader, "t", stored).Next(t.Context(), 1)
		kind := transient
		if p := problem.From(err); p != nil && p.Remedy != "" {
			kind = p.Kind
		}
		if err == nil || kind != tc.kind {
			t.Errorf("%+v: error %v of kind %d", tc, err, kind)
		}
	}
}
