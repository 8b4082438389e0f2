// Sandbox runs Kindsync beside local stand-ins for Datastore, BigQuery, Cloud Tasks and Pub/Sub.
// It listens only on loopback and needs no account. All data is in memory, and is lost when it stops.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/kindsync/kindsync/internal/app"
)

func main() {
	o, err := parseOptions(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		return
	case err != nil:
		fmt.Fprintf(os.Stderr, "sandbox: %v\nsandbox -help lists the flags.\n", err)
		os.Exit(2)
	case o.version:
		fmt.Println("kindsync sandbox", app.Release())
		return
	case o.demo || o.config != "":
		slog.SetLogLoggerLevel(slog.LevelWarn)
	}

	if err := run(untilSignal(), o); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

// untilSignal returns a context that the first signal ends. A second one kills the process.
func untilSignal() context.Context {
	signalled, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancel(context.Background())
	context.AfterFunc(signalled, func() {
		stop()
		slog.SetDefault(slog.New(slog.DiscardHandler)) // interrupted work logs errors, which do not matter since all data is discarded
		cancel()
	})
	return ctx
}
