package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/kindsync/kindsync/internal/app"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/sandbox"
	"github.com/kindsync/kindsync/internal/sandbox/demo"
	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
)

// run starts what the options ask for, and stops it when ctx ends.
func run(ctx context.Context, o options) (err error) {
	r, err := readRehearsal(o.config)
	if err != nil {
		return err
	}
	o.topics = append(o.topics, r.topics...)
	var listener net.Listener
	if !o.backendsOnly {
		// Listen before loading data, so that a port in use is reported at once.
		if listener, err = listen(o); err != nil {
			return err
		}
		defer listener.Close()
	}
	backends, err := sandbox.Start(sandbox.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, backends.Close()) }()
	for _, queue := range r.queues {
		backends.AddQueue(queue)
	}
	if err := loadExports(ctx, o, backends.Datastore, r.database); err != nil {
		return err
	}
	for _, file := range o.files {
		if err := file.loadInto(ctx, backends.Datastore, r.database); err != nil {
			return err
		}
	}
	if o.backendsOnly {
		watchTopics(backends.PubSub, o.topics, os.Stderr) // standard output carries only the environment
		return serveBackends(ctx, o, backends)
	}
	watchTopics(backends.PubSub, o.topics, os.Stdout)
	return serve(ctx, o, r, backends, listener)
}

func listen(o options) (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:"+o.servicePort())
	switch {
	case !errors.Is(err, syscall.EADDRINUSE):
		return listener, err
	case o.demo && o.port == "":
		return net.Listen("tcp", "127.0.0.1:0")
	}
	return nil, fmt.Errorf("port %s is in use; choose another with -port, or pass -port 0 for a free one", o.servicePort())
}

func serveBackends(ctx context.Context, o options, backends *sandbox.Backends) error {
	if o.eventsURL != "" {
		defer eventarc.Start(backends.Datastore, o.eventsURL, eventarc.Options{}).Close()
	}
	if err := json.NewEncoder(os.Stdout).Encode(backends.Environment()); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func serve(ctx context.Context, o options, r rehearsal, backends *sandbox.Backends, listener net.Listener) error {
	c, err := configure(backends, listener.Addr().(*net.TCPAddr), r)
	if err != nil {
		return err
	}
	service, err := app.New(ctx, c, app.Options{SQLBox: true})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return service.Serve(ctx, listener) })
	group.Go(func() error {
		if o.events || o.demo {
			defer eventarc.Start(backends.Datastore, c.ServiceURL+eventsPath, eventarc.Options{}).Close()
		}
		if o.demo {
			// After Ctrl-C each client library returns its own error. Report the cancellation instead, which is not a failure.
			if err := demo.Run(ctx, c, os.Stdout, isTerminal(os.Stdout)); err != nil {
				return cmp.Or(ctx.Err(), err)
			}
		}
		if r.path != "" {
			if err := r.perform(ctx, c.ServiceURL); err != nil {
				return err
			}
		}
		printGuide(c, o, r)
		// Sweeps start last. Otherwise a file's `every` setting could start a sync before the rehearsal does.
		return keepSweeping(ctx, c.ServiceURL)
	})
	return group.Wait()
}

// configure takes only tuning and the hash key from the caller's environment, so that no
// project, credential or AWS setting there can point the service at anything real.
func configure(backends *sandbox.Backends, address *net.TCPAddr, r rehearsal) (config.Config, error) {
	env := backends.Environment()
	env["PORT"], env["SERVICE_URL"] = fmt.Sprint(address.Port), "http://"+address.String()
	for _, name := range []string{"BATCH_SIZE", "PARALLELISM"} {
		env[name] = os.Getenv(name)
	}
	env["HASH_KEY"], env["SOURCE_DATABASE"] = r.hashKey(), r.database
	return config.Load(func(name string) string { return env[name] })
}
