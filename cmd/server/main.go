// Server is the Kindsync service. The environment configures it; see docs/deploying.md.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"

	"github.com/kindsync/kindsync/internal/app"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/gcpace"
	"github.com/kindsync/kindsync/internal/logging"
)

func main() {
	version := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if *version {
		fmt.Println("kindsync", app.Release())
		return
	}
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "kindsync: unexpected argument %q; settings come from the environment\n", flag.Arg(0))
		os.Exit(2)
	}
	c, err := config.Load(os.Getenv)
	if err != nil {
		fmt.Fprintln(os.Stderr, "kindsync:", err)
		os.Exit(2)
	}
	slog.SetDefault(logging.New(os.Stderr, c.Project))
	gcpace.Start()
	if err := serve(c); err != nil {
		slog.Error("the service stopped", "error", err)
		os.Exit(1)
	}
}

func serve(c config.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", c.ListenAddr())
	if err != nil {
		return err
	}
	service, err := app.New(ctx, c, app.Options{})
	if err != nil {
		return err
	}
	slog.Info("serving", "address", listener.Addr().String(), "version", app.Release())
	return service.Serve(ctx, listener)
}
