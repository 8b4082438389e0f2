package cli_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/cli"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func TestSyncEndsWithTheTablesEqualToTheirKinds(t *testing.T) {
	s := newShop(t)
	r := s.kindsync("sync").want(cli.OK, `sandbox:d\.\*: done`, `8 inserted`, `Order +done +full +5 +0 +0`, `User +done +full +3 `)
	s.orders.WantEqual(sandboxtest.Snapshot{})
	s.users.WantEqual(sandboxtest.Snapshot{})
	if strings.ContainsAny(r.stdout+r.stderr, "\r\x1b") {
		t.Errorf("the output is not a terminal's, yet it moves the cursor: %q", r.stderr)
	}

	s.orders.Delete(s.orders.Key(1))
	runs := documents[bqsync.RunView](s.kindsync("sync", "Order", "User", "Order", "--json").want(cli.OK))
	if len(runs) != 2 || runs[0].Deleted != 1 || runs[1].Kind != "User" || runs[1].State != "done" {
		t.Errorf("the runs are %+v", runs)
	}
}

func TestFlagsReachTheService(t *testing.T) {
	s := newShop(t)
	s.kindsync("sync", "Order", "--dry-run", "--explain").want(cli.OK, `Dry run for sandbox:d.Order`, `Order +full +5 `, `Assumptions:`)
	s.kindsync("sync", "--dry-run").want(cli.OK, `Order +full +5 `, `User +full +3 `)
	if runs := s.runs(); len(runs) > 0 {
		t.Fatalf("a dry run started %+v", runs[0])
	}
	s.kindsync("sync", "User", "--set", "exclude=^pas+ +word$", "--table", "people").want(cli.OK, `sandbox:d.people: done`, `excluded pass word`)
	s.kindsync("sync", "Order", "--set", "mode=incremental", "--set", "updatedField=total", "--set", "deletes=keep").want(cli.OK)
	s.kindsync("sync", "Order").want(cli.OK, `\(incremental`)
	s.kindsync("sync", "Order", "--full").want(cli.OK, `\(full`)
	s.kindsync("sync", "Order", "--full", "--max-reads", "1").want(cli.Failed, `raise maxReads \(--max-reads\)`)
	s.orders.Delete(s.orders.Key(1))
	s.kindsync("sync", "Order", "--max-deletes", "0").want(cli.Failed, `raise maxDeletes \(--max-deletes\)`)
	s.kindsync("sync", "Order").want(cli.OK, `1 deleted`)
	s.kindsync("sync", "Order", "--rebuild").want(cli.Refused, `--discard-kept=1`)
	s.kindsync("sync", "Order", "--rebuild", "--discard-kept", "1").want(cli.OK)
	s.kindsync("sync", "Order", "--namespace", "nowhere").want(cli.Refused, `nowhere`)
	s.kindsync("sync", "Order", "--dataset", "other").want(cli.OK, `sandbox:other.Order: done`)
}

func TestRefusalsNameTheFlags(t *testing.T) {
	s := newShop(t)
	s.kindsync("sync", "Order", "--rebuild=false").want(cli.OK)
	s.kindsync("sync", "User", "--table", "Order").want(cli.Refused, `pass --table with`)
	s.kindsync("sync", "Order", "--set", "mode=incremental").want(cli.Refused, `pass --set updatedField=auto`)
	s.kindsync("compare", "Order").want(cli.Refused, `kindsync: --with: it is required`)
	s.kindsync("status", "--max-age", "1day").want(cli.Refused, `kindsync: --max-age: "1day" is not a positive duration`)
}

func TestARefusedKindFailsTheCommandButNotTheOthers(t *testing.T) {
	s := newShop(t)
	r := s.kindsync("sync", "Ordr", "User", "--json").want(cli.Refused, `kindsync: .*Ordr`)
	lines := documents[struct {
		State string
		Error *struct{ Message, Remedy string }
	}](r)
	if len(lines) != 2 || lines[0].Error == nil || lines[0].Error.Remedy == "" || lines[1].State != "done" {
		t.Errorf("the output is %s", r.stdout)
	}
}

func TestALostReplyAndAnOutageStillMakeOneRun(t *testing.T) {
	s := newShop(t)
	release := s.holdRuns()
	var submits, polls atomic.Int64
	s.through(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if !isPoll(r) && submits.Add(1) == 1 {
			service.ServeHTTP(httptest.NewRecorder(), r)
			// A request that is identical to one that has not started would join it even without a key.
			s.Eventually("the run starts", func() bool { return s.runs()[0].Started != nil })
			panic(http.ErrAbortHandler)
		}
		if isPoll(r) {
			switch polls.Add(1) {
			case 1:
				http.Error(w, "<html>upstream connect error</html>", http.StatusBadGateway)
				return
			case 2, 3:
				panic(http.ErrAbortHandler)
			case 4:
				http.Error(w, "Rate exceeded.", http.StatusTooManyRequests)
				return
			}
			release()
		}
		service.ServeHTTP(w, r)
	})
	s.kindsync("sync", "Order").want(cli.OK, `Trying again: .* 502`, `5 inserted`)
	if runs := s.runs(); len(runs) != 1 {
		t.Errorf("%d runs were started", len(runs))
	}
}

func TestAnInterruptLeavesTheRunToBeCancelledOrAwaited(t *testing.T) {
	s := newShop(t)
	release := s.holdRuns()
	ctx, interrupt := context.WithCancel(t.Context())
	s.through(func(w http.ResponseWriter, r *http.Request, service http.Handler) {
		if isPoll(r) {
			interrupt()
		}
		service.ServeHTTP(w, r)
	})
	r := s.kindsyncUntil(ctx, "sync", "Order")
	id := s.runs()[0].ID
	r.want(cli.Interrupted, "The run goes on", "`kindsync cancel "+id+"`")

	other := strings.TrimSpace(s.kindsync("sync", "User", "--no-wait").want(cli.OK).stdout)
	s.kindsync("cancel", "no-such-run", id).want(cli.Refused, "Cancelled run "+id)
	release()
	s.kindsync("wait", id, other).want(cli.Cancelled, "run "+id+" was cancelled", `sandbox:d.User: done`)
	s.kindsync("wait", other).want(cli.OK, `3 inserted`)
}

func TestNamesFromDatastoreCannotDriveTheTerminal(t *testing.T) {
	s := newShop(t)
	const name = "a\x1b[2J\u009b1m\u202e\nkindsync: forged"
	s.orders.Set(1, sandboxtest.Properties{name: 1})
	s.kindsync("sync", "Order").want(cli.OK)
	s.orders.Set(name, sandboxtest.Properties{"total": 1})
	text := s.kindsync("sync", "Order", "--table", "t", "--set", "exclude=forged").want(cli.OK, `excluded a\\u001b\[2J\\u009b1m\\u202e\\u000akindsync`)
	s.orders.Delete(s.orders.Key(name))
	asJSON := s.kindsync("sync", "Order", "--table", "t", "--json").want(cli.OK)
	s.orders.Set(name, sandboxtest.Properties{"total": 1})
	verified := s.kindsync("verify", "Order").want(cli.Differences, `forged.* is missing`)
	for _, r := range []result{text, asJSON, verified} {
		if output := r.stdout + r.stderr; strings.ContainsAny(output, "\x1b\u009b\u202e") || strings.Contains(output, "\nkindsync: forged") {
			t.Errorf("the output is %q", output)
		}
	}
	if got := documents[bqsync.RunView](asJSON)[0].Excluded; len(got) != 1 || got[0] != name {
		t.Errorf("the JSON has %q, want %q", got, name)
	}
}
