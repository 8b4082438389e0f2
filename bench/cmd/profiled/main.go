// Profiled is the service with a CPU profile of its whole life, written to the file that its argument names.
package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"

	"github.com/kindsync/kindsync/internal/app"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/gcpace"
	"github.com/kindsync/kindsync/internal/logging"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: profiled FILE")
	}
	file, err := os.Create(os.Args[1])
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	err = serve()
	pprof.StopCPUProfile()
	if err := errors.Join(err, file.Close()); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c, err := config.Load(os.Getenv)
	if err != nil {
		return err
	}
	slog.SetDefault(logging.New(os.Stderr, c.Project))
	gcpace.Start()
	service, err := app.New(ctx, c, app.Options{})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.ListenAddr())
	if err != nil {
		return err
	}
	return service.Serve(ctx, listener)
}
