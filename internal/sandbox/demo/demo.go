// Package demo gives a tour of Kindsync on a generated shop. It does only what
// a user could: call the HTTP API, and Google's Datastore and BigQuery clients.
package demo

import (
	"context"
	"fmt"
	"io"

	"github.com/dustin/go-humanize"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/app"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/sandbox"
)

const (
	dataset     = "shop"
	destination = "project=" + sandbox.Project + "&dataset=" + dataset
	syncRoute   = "/bq/sync/kind?" + destination
)

// Suggestions are requests, as path and query, to try after the tour.
var Suggestions = []string{
	syncRoute + "&kind=Order&mode=incremental&updatedField=updated&wait=true",
	"/bq/verify?" + destination + "&kind=Order&deep=true&wait=true",
	"/schema?kind=Customer",
	"/runs?limit=3",
}

// A tour holds the clients and the output of one run of the demo.
type tour struct {
	service  *apiclient.Client
	clients  *app.Clients
	out      io.Writer
	terminal bool
}

// Run gives the tour of the service that c describes, which must be receiving
// Datastore's events. It draws progress bars only if terminal is set.
func Run(ctx context.Context, c config.Config, out io.Writer, terminal bool) error {
	clients, err := app.Connect(ctx, c)
	if err != nil {
		return err
	}
	defer clients.Close()
	address, err := apiclient.ParseAddress(c.ServiceURL)
	if err != nil {
		return err
	}
	service, err := apiclient.New(address, apiclient.Options{})
	if err != nil {
		return err
	}
	t := &tour{service: service, clients: clients, out: out, terminal: terminal}
	for i, step := range []struct {
		title string
		show  func(context.Context) error
	}{
		{"Fill a local Datastore with a small shop", t.fill},
		{"Sync it into a local BigQuery", t.syncShop},
		{"The table's schema follows from the entities", t.showSchema},
		{"Each entity is one row", t.showRows},
		{"A value that does not fit its column is kept whole", t.showOverflow},
		{"Ask it in SQL", t.showSales},
		{"A write arrives in the live view by itself, through an event", t.showLiveWrite},
		{"History shows the order as it was before", t.showHistory},
	} {
		fmt.Fprintf(out, "%d. %s\n\n", i+1, step.title)
		if err := step.show(ctx); err != nil {
			return fmt.Errorf("demo step %d: %w", i+1, err)
		}
		fmt.Fprintln(out)
	}
	return nil
}

func (t *tour) fill(ctx context.Context) error {
	t.say("%d customers and %s orders. %d of the orders are awkward.", customerCount, humanize.Comma(orderCount), len(awkwardOrders()))
	return stock(ctx, t.clients.App)
}

func (t *tour) syncShop(ctx context.Context) error {
	if err := t.sync(ctx, destination+"&kind=Customer&exclude=password&freshness=1s"); err != nil {
		return err
	}
	fmt.Fprintln(t.out)
	return t.sync(ctx, destination+"&kind=Order&lag=1s&history=90d")
}

func (t *tour) showSchema(ctx context.Context) error {
	table, err := t.clients.BigQuery.Dataset(dataset).Table("Order").Metadata(ctx)
	if err != nil {
		return err
	}
	t.printTable(schemaRows(table.Schema, ""))
	return nil
}

func (t *tour) showRows(ctx context.Context) error {
	return t.showQuery(ctx, "SELECT __key__, status, totalCents, updated\nFROM `shop.Order` ORDER BY __order__ LIMIT 3")
}

func (t *tour) showOverflow(ctx context.Context) error {
	return t.showQuery(ctx, "SELECT __id__, totalCents, __overflow__\nFROM `shop.Order` WHERE __overflow__ IS NOT NULL")
}

func (t *tour) showSales(ctx context.Context) error {
	return t.showQuery(ctx, "SELECT c.city, SUM(l.quantity) AS teapots\n"+
		"FROM `shop.Order` AS o CROSS JOIN UNNEST(o.lines) AS l\n"+
		"JOIN `shop.Customer` AS c ON c.__key__ = o.__parent__\n"+
		"WHERE l.product = 'teapot' GROUP BY 1 ORDER BY 2 DESC")
}
