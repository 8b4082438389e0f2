package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/datastore"
)

const (
	customers         = 200
	ordersPerCustomer = 10
	orders            = customers * ordersPerCustomer
	sessions          = 5
	writesPerCall     = 500
)

type customer struct {
	Email        string    `datastore:"email"`
	City         string    `datastore:"city"`
	PasswordHash string    `datastore:"passwordHash,noindex"`
	Preferences  string    `datastore:"preferences,noindex"` // JSON text
	Updated      time.Time `datastore:"updated"`
}

type order struct {
	Status     string    `datastore:"status"`
	TotalCents int       `datastore:"totalCents"`
	Shipping   address   `datastore:"shipping"`
	Updated    time.Time `datastore:"updated"`
}

type address struct {
	City string `datastore:"city"`
}

type session struct {
	Token string `datastore:"token"`
}

// keyOf puts orders 1 to 10 below customer 1, orders 11 to 20 below customer 2, and so on.
func keyOf(kind string, id int) *datastore.Key {
	if kind == "Order" {
		return datastore.IDKey(kind, int64(id), keyOf("Customer", customerOf(id)))
	}
	return datastore.IDKey(kind, int64(id), nil)
}

func customerOf(order int) int { return (order-1)/ordersPerCustomer + 1 }

func cityOf(customer int) string { return []string{"Lagos", "Lisbon", "Osaka"}[customer%3] }

func writeCustomer(id int) *datastore.Mutation {
	return datastore.NewUpsert(keyOf("Customer", id), &customer{
		Email: fmt.Sprintf("customer%d@example.com", id), City: cityOf(id), PasswordHash: fmt.Sprint("secret-", id),
		Preferences: fmt.Sprintf(`{"theme":"dark","phone":"555-%04d"}`, id), Updated: time.Now(),
	})
}

func writeOrder(id int, status string) *datastore.Mutation {
	return datastore.NewUpsert(keyOf("Order", id), &order{
		Status: status, TotalCents: 1000 + id%50*100, Shipping: address{cityOf(customerOf(id))}, Updated: time.Now(),
	})
}

func fill(ctx context.Context, client *datastore.Client) error {
	var writes []*datastore.Mutation
	for id := 1; id <= customers; id++ {
		writes = append(writes, writeCustomer(id))
	}
	for id := 1; id <= orders; id++ {
		writes = append(writes, writeOrder(id, "paid"))
	}
	for id := 1; id <= sessions; id++ {
		writes = append(writes, datastore.NewUpsert(keyOf("Session", id), &session{fmt.Sprint("token-", id)}))
	}
	for some := range slices.Chunk(writes, writesPerCall) {
		if _, err := client.Mutate(ctx, some...); err != nil {
			return err
		}
	}

	// Some orders are written a second time, as in a real shop. Until that has happened,
	// updatedField=auto cannot tell an update time from a creation time.
	writes = nil
	for id := 20; id <= orders; id += 20 {
		writes = append(writes, writeOrder(id, "shipped"))
	}
	if _, err := client.Mutate(ctx, writes...); err != nil {
		return err
	}
	fmt.Printf("The example shop has %d customers, %d orders and %d sessions.\n", customers, orders, sessions)
	return nil
}
