package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/datastore"
)

const (
	customerCount = 400
	orderCount    = 3_000
	putsAtOnce    = 500
)

type customer struct {
	Name     string             `datastore:"name"`
	Email    string             `datastore:"email"`
	City     string             `datastore:"city"`
	Location datastore.GeoPoint `datastore:"location"`
	Password []byte             `datastore:"passwordHash,noindex"`
	Updated  time.Time          `datastore:"updated"`
}

// An order's parent is its customer.
type order struct {
	Status  string    `datastore:"status"`
	Cents   int       `datastore:"totalCents"`
	Lines   []line    `datastore:"lines,noindex"`
	Updated time.Time `datastore:"updated"`
}

type line struct {
	Product  string `datastore:"product"`
	Quantity int    `datastore:"quantity"`
	Cents    int    `datastore:"unitCents"`
}

type city struct {
	name     string
	location datastore.GeoPoint
}

var (
	opening = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

	givenNames  = []string{"Ada", "Bjørn", "Chidi", "Dalia", "Emre", "Farah", "Goran", "Hana", "Inés", "Jun"}
	familyNames = []string{"Adeyemi", "Berg", "Costa", "Dubois", "Endo", "Fischer", "García", "Haddad"}
	statuses    = []string{"paid", "shipped", "shipped", "shipped", "returned"}
	cities      = []city{
		{"Lagos", datastore.GeoPoint{Lat: 6.52, Lng: 3.38}},
		{"Lisbon", datastore.GeoPoint{Lat: 38.72, Lng: -9.14}},
		{"Osaka", datastore.GeoPoint{Lat: 34.69, Lng: 135.50}},
		{"São Paulo", datastore.GeoPoint{Lat: -23.55, Lng: -46.63}},
	}
	products = []line{
		{Product: "kettle", Cents: 4900},
		{Product: "teapot", Cents: 3250},
		{Product: "mug", Cents: 1200},
		{Product: "sencha", Cents: 890},
		{Product: "strainer", Cents: 450},
	}
)

func customerKey(id int) *datastore.Key { return datastore.IDKey("Customer", int64(id), nil) }

func orderKey(customer, id int) *datastore.Key {
	return datastore.IDKey("Order", int64(id), customerKey(customer))
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func someTime(random *rand.Rand) time.Time {
	return opening.Add(time.Duration(random.IntN(365*24*60)) * time.Minute)
}

func newCustomer(random *rand.Rand, id int) *customer {
	given, home := pick(random, givenNames), pick(random, cities)
	return &customer{
		Name: given + " " + pick(random, familyNames), Email: fmt.Sprintf("%s%d@example.com", strings.ToLower(given), id),
		City: home.name, Location: home.location, Password: fmt.Appendf(nil, "%x", random.Uint64()), Updated: someTime(random),
	}
}

func newOrder(random *rand.Rand) *order {
	o := &order{Status: pick(random, statuses), Updated: someTime(random)}
	for _, i := range random.Perm(len(products))[:1+random.IntN(3)] {
		l := products[i]
		l.Quantity = 1 + random.IntN(3)
		o.Lines, o.Cents = append(o.Lines, l), o.Cents+l.Quantity*l.Cents
	}
	return o
}

// awkwardOrders returns orders with odd types and properties, such as earlier versions of an app leave behind.
func awkwardOrders() []datastore.PropertyList {
	return []datastore.PropertyList{
		{{Name: "status", Value: "paid"}, {Name: "totalCents", Value: "twelve euros"}, {Name: "updated", Value: opening}},
		{{Name: "status", Value: nil}, {Name: "gift-note", Value: "誕生日おめでとう"}, {Name: "updated", Value: opening}},
		{{Name: "status", Value: "paid"}, {Name: "replaces", Value: orderKey(1, orderCount)}, {Name: "updated", Value: opening}},
	}
}

// stock writes the shop, which is the same every time.
func stock(ctx context.Context, client *datastore.Client) error {
	random := rand.New(rand.NewPCG(1, 1))
	var writes []*datastore.Mutation
	for id := 1; id <= customerCount; id++ {
		writes = append(writes, datastore.NewUpsert(customerKey(id), newCustomer(random, id)))
	}
	awkward := awkwardOrders()
	for id := 1; id <= orderCount-len(awkward); id++ {
		writes = append(writes, datastore.NewUpsert(orderKey(1+random.IntN(customerCount), id), newOrder(random)))
	}
	for i := range awkward {
		writes = append(writes, datastore.NewUpsert(orderKey(1, orderCount-i), &awkward[i]))
	}
	for some := range slices.Chunk(writes, putsAtOnce) {
		if _, err := client.Mutate(ctx, some...); err != nil {
			return fmt.Errorf("write the shop: %w", err)
		}
	}
	return nil
}
