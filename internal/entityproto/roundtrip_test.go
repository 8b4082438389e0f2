package entityproto_test

import (
	"math"
	"testing"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/entityproto/entityprototest"
)

func everyType() *datastorepb.Entity {
	ownKey := key(&datastorepb.PartitionId{ProjectId: "shop", NamespaceId: "eu", DatabaseId: "orders"}, named("Customer", "ada"), numbered("Order", -7))
	return &datastorepb.Entity{Key: ownKey, Properties: members{
		"null":        null(),
		"boolean":     boolean(true),
		"integer":     integer(math.MinInt64),
		"rating":      meaning(13, integer(80)),
		"double":      double(math.Inf(-1)),
		"time":        timestamp(time.Date(1969, 7, 20, 20, 17, 40, 123456000, time.UTC)),
		"far date":    meaning(7, integer(math.MaxInt64)),
		"string":      text("héllo"),
		"text":        unindexed(meaning(15, text("long"))),
		"short blob":  blob("\x00\xff"),
		"blob":        unindexed(blob("plain")),
		"byte string": unindexed(meaning(16, blob("b"))),
		"compressed":  unindexed(meaning(22, blob("x\x9c"))),
		"damaged":     meaning(19, blob("r\x7f")),
		"point":       point(51.5, -0.12),
		"bare point":  meaning(23, point(1, 2)),
		"key":         keyValue(ownKey),
		"partial key": keyValue(key(nil, incomplete("Order"))),
		"empty":       array(),
		"one":         array(text("a")),
		"a.dotted":    array(integer(1), null(), unindexed(text("last"))),
		"embedded": array(
			embedded(members{"lines": array(embedded(members{"sku": text("x")}), embedded(nil))}),
			&datastorepb.Value{ValueType: &datastorepb.Value_EntityValue{EntityValue: &datastorepb.Entity{Key: ownKey}}},
		),
		"user": user(members{
			"email": text("ada@example.com"), "auth_domain": text("example.com"), "nickname": text("ada"), "user_id": text("42"),
			"internal_id": integer(9), "federated_identity": text("id"), "federated_provider": text("provider"),
		}),
	}}
}

func TestRoundTrip(t *testing.T) {
	for name, entity := range map[string]*datastorepb.Entity{
		"every type": everyType(),
		"no key":     {Properties: everyType().Properties},
		"only a key": {Key: key(nil, incomplete("Order"))},
		"nothing":    {},
	} {
		t.Run(name, func(t *testing.T) { wantDecoded(t, entityprototest.Marshal(entity), entity, "") })
	}
}
