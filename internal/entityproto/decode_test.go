package entityproto_test

import (
	"testing"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/entityproto"
	"github.com/kindsync/kindsync/internal/entityproto/entityprototest"
)

func TestMayBe(t *testing.T) {
	for given, want := range map[string]bool{
		"j\x00": true, "r\x05": true, "z\x80\x01": true, "\x82\x01\x00": true,
		"": false, "j": false, "\x82": false, "\x82\x02": false, "p\x01": false,
		`{"a":1}`: false, "x\x9c": false, "\x0a\x00": false, "\x1a\x00": false, "\x80\x02}": false,
	} {
		b := []byte(given)
		if got := entityproto.MayBe(b); got != want {
			t.Errorf("MayBe(%q) = %v", given, got)
		}
		if allocations := testing.AllocsPerRun(10, func() { entityproto.MayBe(b) }); allocations != 0 {
			t.Errorf("MayBe(%q) allocates %v times", given, allocations)
		}
	}
}

var (
	firstInstant = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)
	lastInstant  = time.Date(9999, 12, 31, 23, 59, 59, 999999000, time.UTC)
	pointField   = valueField(groupField(5, doubleField(6, 1.5), doubleField(7, -2)))
	zlibField    = textField(2, "ZLIB")
	propertyA    = indexedProperty("a", integerField(1))
	propertyB    = indexedProperty("b", integerField(2))
)

// valueCases hold the fields of one indexed property, apart from its name.
var valueCases = map[string]struct {
	fields []byte
	want   *datastorepb.Value
}{
	"null":                  {valueField(), null()},
	"no value":              {nil, null()},
	"null text":             {join(meaningField(15), valueField()), null()},
	"null entity":           {join(meaningField(19), valueField()), null()},
	"false":                 {valueField(varintField(2, 0)), boolean(false)},
	"true":                  {valueField(varintField(2, 1)), boolean(true)},
	"integer":               {integerField(-1), integer(-1)},
	"rating":                {join(meaningField(13), integerField(5)), meaning(13, integer(5))},
	"double":                {valueField(doubleField(4, 0.25)), double(0.25)},
	"date before 1970":      {join(meaningField(7), integerField(-1)), timestamp(time.Unix(-1, 999999000))},
	"first date":            {join(meaningField(7), integerField(firstInstant.UnixMicro())), timestamp(firstInstant)},
	"last date":             {join(meaningField(7), integerField(lastInstant.UnixMicro())), timestamp(lastInstant)},
	"date too early":        {join(meaningField(7), integerField(firstInstant.UnixMicro()-1)), meaning(7, integer(firstInstant.UnixMicro()-1))},
	"date too late":         {join(meaningField(7), integerField(lastInstant.UnixMicro()+1)), meaning(7, integer(lastInstant.UnixMicro()+1))},
	"string":                {stringField("é"), text("é")},
	"empty string":          {stringField(""), text("")},
	"text":                  {join(meaningField(15), stringField("a")), meaning(15, text("a"))},
	"link":                  {join(meaningField(2), stringField("a")), meaning(2, text("a"))},
	"blob key":              {join(meaningField(17), stringField("a")), meaning(17, text("a"))},
	"string not UTF-8":      {stringField("\xff"), blob("\xff")},
	"text not UTF-8":        {join(meaningField(15), stringField("\xff")), blob("\xff")},
	"blob":                  {join(meaningField(14), stringField("a")), blob("a")},
	"byte string":           {join(meaningField(16), stringField("a")), blob("a")},
	"zlib by meaning":       {join(meaningField(22), stringField("a")), meaning(22, blob("a"))},
	"zlib by URI":           {join(meaningField(14), zlibField, stringField("a")), meaning(22, blob("a"))},
	"zlib entity":           {join(zlibField, entityField(propertyA)), meaning(22, blob(string(propertyA)))},
	"zlib integer":          {join(zlibField, integerField(1)), integer(1)},
	"another URI":           {join(textField(2, "other"), stringField("a")), text("a")},
	"index value":           {join(meaningField(18), integerField(1)), meaning(18, integer(1))},
	"unsuitable meaning":    {join(meaningField(7), stringField("a")), text("a")},
	"unknown meaning":       {join(meaningField(99), integerField(1)), integer(1)},
	"point":                 {join(meaningField(9), pointField), point(1.5, -2)},
	"point without meaning": {pointField, meaning(23, point(1.5, -2))},
	"empty list":            {join(meaningField(24), valueField()), array()},
	"multiple empty list":   {join(meaningField(24), multipleField, valueField()), array()},
	"empty list with value": {join(meaningField(24), integerField(1)), integer(1)},
	"array of one":          {join(multipleField, integerField(1)), array(integer(1))},
	"entity":                {entityField(propertyA), embedded(members{"a": integer(1)})},
	"empty entity":          {entityField(nil), embedded(nil)},
	"damaged entity":        {entityField(join(propertyA, []byte("r"))), meaning(19, blob(string(propertyA)+"r"))},
	"entity in a blob":      {join(meaningField(14), stringField(string(propertyA))), blob(string(propertyA))},
	"flags":                 {join(integerField(1), varintField(6, -1), varintField(7, 1), varintField(8, 1), textField(9, "en")), integer(1)},
	"user": {
		valueField(groupField(8, textField(9, "a@example.com"), textField(10, "example.com"), varintField(18, 0), textField(19, "42"))),
		user(members{"email": text("a@example.com"), "auth_domain": text("example.com"), "user_id": text("42")}),
	},
	"partial user not UTF-8": {
		valueField(groupField(8, textField(9, "\xff"))),
		user(members{"email": blob("\xff"), "auth_domain": text("")}),
	},
	"key": {
		valueField(groupField(12, textField(13, "e~example.com:shop"),
			groupField(14, textField(15, "A"), varintField(16, -5)), groupField(14, textField(15, "B"), textField(17, "b")),
			textField(20, "eu"), textField(23, "orders"))),
		keyValue(key(&datastorepb.PartitionId{ProjectId: "example.com:shop", NamespaceId: "eu", DatabaseId: "orders"}, numbered("A", -5), named("B", "b"))),
	},
	"key not UTF-8": {
		valueField(groupField(12, textField(13, "shop"), groupField(14, textField(15, "\xff"), textField(17, "b\xff")))),
		keyValue(key(&datastorepb.PartitionId{ProjectId: "shop"}, named("__bytes/w==__", "__bytesYv8=__"))),
	},
}

func TestValues(t *testing.T) {
	for name, c := range valueCases {
		t.Run(name, func(t *testing.T) {
			wantDecoded(t, indexedProperty("p", c.fields), &datastorepb.Entity{Properties: members{"p": c.want}}, "")
		})
	}
}

var pathElement = groupField(1, textField(2, "A"), varintField(3, 7))

var entityCases = map[string]struct {
	given   []byte
	wantKey *datastorepb.Key
	want    members
}{
	"nothing":   {},
	"empty key": {given: messageField(13, textField(13, ""), messageField(14))},
	"key": {
		given:   messageField(13, textField(13, "s~shop"), messageField(14, pathElement), textField(20, "eu")),
		wantKey: key(&datastorepb.PartitionId{ProjectId: "shop", NamespaceId: "eu"}, numbered("A", 7)),
	},
	"key without app or ID": {
		given:   messageField(13, messageField(14, groupField(1, textField(2, "A"), varintField(3, 0)))),
		wantKey: key(nil, incomplete("A")),
	},
	"ignored fields": {
		given: join(varintField(4, 1), textField(5, "uri"), propertyA, messageField(16, pathElement),
			messageField(17, textField(1, "a@example.com"), varintField(4, 0)), varintField(18, 3)),
		want: members{"a": integer(1)},
	},
	"unindexed": {
		given: join(rawProperty("a", meaningField(16), stringField("x")), rawProperty("b", valueField()), rawProperty("c", entityField(propertyA))),
		want:  members{"a": unindexed(meaning(16, blob("x"))), "b": unindexed(null()), "c": unindexed(embedded(members{"a": integer(1)}))},
	},
	"unindexed arrays": {
		given: join(rawProperty("a", multipleField, integerField(1)), rawProperty("b", meaningField(24), valueField())),
		want:  members{"a": array(unindexed(integer(1))), "b": array()},
	},
	"array with gaps": {
		given: join(indexedProperty("a", multipleField, integerField(3)), propertyB, indexedProperty("a", multipleField, stringField("x"))),
		want:  members{"a": array(integer(3), text("x")), "b": integer(2)},
	},
	"unindexed elements come last": {
		given: join(rawProperty("a", multipleField, integerField(1)), indexedProperty("a", multipleField, integerField(2))),
		want:  members{"a": array(integer(2), unindexed(integer(1)))},
	},
	"name twice": {
		given: join(propertyA, indexedProperty("a", integerField(2))),
		want:  members{"a": array(integer(1), integer(2))},
	},
	"single and multiple": {
		given: join(propertyA, indexedProperty("a", multipleField, integerField(2)), propertyA),
		want:  members{"a": array(integer(1), integer(2), integer(1))},
	},
	"empty lists beside a value": {
		given: join(indexedProperty("a", meaningField(24)), propertyA, indexedProperty("a", meaningField(24))),
		want:  members{"a": array(integer(1))},
	},
	"name after value": {
		given: messageField(14, integerField(1), textField(3, "a")),
		want:  members{"a": integer(1)},
	},
}

func TestEntities(t *testing.T) {
	for name, c := range entityCases {
		t.Run(name, func(t *testing.T) {
			wantDecoded(t, c.given, &datastorepb.Entity{Key: c.wantKey, Properties: c.want}, "")
		})
	}
}

func TestEntityOutlivesItsBytes(t *testing.T) {
	want := everyType()
	want.Properties["nested"] = array(embedded(everyType().Properties))
	b := entityprototest.Marshal(want)
	got, err := entityproto.Decode(b)
	clear(b)
	if err != nil || !proto.Equal(got, want) {
		t.Errorf("after the bytes were cleared, got %v, %v", got, err)
	}
}
