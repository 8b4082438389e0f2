package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/cli"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/sandbox"
)

// A rehearsal is the settings file given with -config, and the topics, queues and hash key that the file needs.
// The zero value means that there is no file.
type rehearsal struct {
	path             string
	text             []byte
	project, dataset string
	database         string // where loaded data goes
	topics           []config.Topic
	queues           []string
	hashes           bool
}

// readRehearsal uses the service's own parser, so that a bad file is reported before a long load.
func readRehearsal(path string) (rehearsal, error) {
	if path == "" {
		return rehearsal{}, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return rehearsal{}, err
	}
	doc, err := configfile.Parse(text)
	if p := problem.From(err); p != nil {
		return rehearsal{}, fmt.Errorf("%s: %s\n  %s", path, p.Message, p.Remedy)
	} else if err != nil {
		return rehearsal{}, fmt.Errorf("%s: %w", path, err)
	}
	r := rehearsal{path: path, text: text, project: doc.Project, dataset: doc.Dataset, database: doc.Database}
	r.noteNeeds(doc.Defaults)
	for _, kind := range doc.Kinds {
		if kind.System != "" {
			return r, fmt.Errorf("%s: line %d: the sandbox has no stand-in for %s; rehearse a copy of the file without %q", path, kind.Lines[""], kind.System, kind.Name)
		}
		if own := kind.Database; own != "" && own != doc.Database && (own != table.DefaultName || doc.Database != "") {
			fmt.Fprintf(os.Stderr, "%q has a database of its own, %q. Only -load-entities can fill that, with keys that name it.\n", kind.Name, own)
		}
		r.noteNeeds(kind.Values)
	}
	return r, nil
}

// noteNeeds records the topic, the queue and the hash key that some settings call for.
func (r *rehearsal) noteNeeds(v table.Values) {
	if topic, ok := config.ParseTopic(v.Notify, sandbox.Project); ok {
		r.topics = append(r.topics, topic)
	}
	if v.Queue != "" {
		r.queues = append(r.queues, v.Queue)
	}
	r.hashes = r.hashes || len(v.Hash) > 0
}

// hashKey returns HASH_KEY. If that is not set and the file hashes values, it returns a random key.
func (r rehearsal) hashKey() string {
	key := os.Getenv("HASH_KEY")
	if strings.TrimSpace(key) != "" || !r.hashes {
		return key
	}
	fmt.Fprintln(os.Stderr, "HASH_KEY is not set, so values are hashed under a random key.")
	return rand.Text()
}

// perform applies the file and syncs it, as the client does. A failed sync is not an error,
// so the sandbox keeps serving and the user can inspect the run.
func (r rehearsal) perform(ctx context.Context, serviceURL string) error {
	kindsync := func(command ...string) cli.ExitCode {
		defer fmt.Println()
		process := cli.Process{Stdin: bytes.NewReader(r.text), Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
		return cli.Run(ctx, process, append(command, "--url", serviceURL, "--file", "-"))
	}
	if kindsync("apply") != cli.OK {
		return cmp.Or(ctx.Err(), errors.New(r.path+" was not applied"))
	}
	kindsync("sync")
	return ctx.Err()
}
