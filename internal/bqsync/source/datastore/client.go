// Package datastore reads Datastore: scans, lookups, split points and metadata.
//
// Entities come back as marshalled EntityResult messages, sliced out of the
// reply without being decoded. The high-level client can do neither that nor
// show an entity's version, so this package speaks to the gRPC API itself.
package datastore

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	callTimeout  = 70 * time.Second // Datastore itself gives up at 60 s
	callAttempts = 6
	// A worker holds two pages and their rows within config.SlotBytes. Datastore's pages are about 4 MB at most,
	// but it does not promise that, so a reply over this limit is asked for again in halves.
	maxReplyBytes = config.SlotBytes / 4
)

// A Client reads the databases of one project.
type Client struct {
	Conn    grpc.ClientConnInterface
	Project string
}

// A Reader reads one kind of one database, and counts what that is billed.
// It is safe for concurrent use.
type Reader struct {
	client         *Client
	database, kind string
	readTime       time.Time
	billed         *atomic.Int64
}

// Traits implements source.System.
func (*Client) Traits() source.Traits { return source.Traits{Snapshots: true, Queries: true} }

// Open implements source.System.
func (c *Client) Open(database, kind string) (source.Reader, error) {
	return c.Reader(database, kind), nil
}

// Reader returns a reader of the current state. If kind is empty, the reader can only answer questions about the whole database.
func (c *Client) Reader(database, kind string) *Reader {
	return &Reader{client: c, database: database, kind: kind, billed: new(atomic.Int64)}
}

// At implements source.Reader.
func (r *Reader) At(t time.Time) source.Reader { return r.at(t) }

func (r *Reader) at(t time.Time) *Reader {
	at := *r
	at.readTime = t
	return &at
}

// Billed returns the reads that Datastore has billed so far.
func (r *Reader) Billed() int64 { return r.billed.Load() }

// Now returns a read time that covers every finished write. It is Datastore's
// own, so no clock of ours has to be right.
func (r *Reader) Now(ctx context.Context) (time.Time, error) {
	page, err := r.at(time.Time{}).runQuery(ctx, "", limited(r.keysQuery(), 1))
	if err != nil {
		return time.Time{}, err
	}
	defer page.Release()
	if page.info.GetReadTime() == nil {
		return time.Time{}, problem.New(problem.Permanent, "Datastore's reply has no read time",
			"Kindsync reads a snapshot, which needs Firestore in Datastore mode. The legacy Datastore emulator cannot give one.")
	}
	return page.info.GetReadTime().AsTime(), nil
}

// LastingTime waits for the first whole minute from now on, and returns it.
// Past an hour, point-in-time recovery serves only such read times.
func (r *Reader) LastingTime(ctx context.Context, now time.Time) (time.Time, error) {
	minute := now.Add(time.Minute - time.Nanosecond).Truncate(time.Minute)
	for now.Before(minute) {
		err := gax.Sleep(ctx, minute.Sub(now))
		if err == nil {
			now, err = r.Now(ctx)
		}
		if err != nil {
			return time.Time{}, err
		}
	}
	return minute, nil
}

func (r *Reader) readOptions() *datastorepb.ReadOptions {
	if r.readTime.IsZero() {
		return nil
	}
	return &datastorepb.ReadOptions{ConsistencyType: &datastorepb.ReadOptions_ReadTime{ReadTime: timestamppb.New(r.readTime)}}
}

func (r *Reader) partition(namespace string) *datastorepb.PartitionId {
	return &datastorepb.PartitionId{ProjectId: r.client.Project, DatabaseId: r.database, NamespaceId: namespace}
}

func (r *Reader) keyIn(namespace string, key *datastorepb.Key) *datastorepb.Key {
	return &datastorepb.Key{PartitionId: r.partition(namespace), Path: key.GetPath()}
}

// invoke makes one call, with the routing headers and retries that a bare connection lacks.
func (r *Reader) invoke(ctx context.Context, method string, request proto.Message) (*reply, error) {
	resource, routing := "projects/"+r.client.Project, "project_id="+url.QueryEscape(r.client.Project)
	if r.database != "" {
		resource += "/databases/" + r.database
		routing += "&database_id=" + url.QueryEscape(r.database)
	}
	ctx = metadata.AppendToOutgoingContext(ctx, "google-cloud-resource-prefix", resource, "x-goog-request-params", routing)

	out, attempts := replies.Get().(*reply), 0
	call := func(ctx context.Context, _ gax.CallSettings) error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		attempts++
		return r.client.Conn.Invoke(ctx, method, request, out, grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(maxReplyBytes))
	}
	err := gax.Invoke(ctx, call, gax.WithRetry(func() gax.Retryer {
		return gax.OnErrorFunc(gax.Backoff{Initial: 50 * time.Millisecond, Max: 5 * time.Second},
			func(err error) bool { return attempts < callAttempts && worthRetrying(method, err) })
	}))
	if err != nil {
		return nil, err
	}
	return out, nil
}

func worthRetrying(method string, err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.Aborted, codes.Internal, codes.ResourceExhausted:
		return !isTooLarge(err)
	case codes.DeadlineExceeded:
		return method != datastorepb.Datastore_RunAggregationQuery_FullMethodName // a count that has timed out would time out again
	}
	return false
}

// isTooLarge reports whether gRPC refused a reply of more than maxReplyBytes. A quota
// error has the same code, so only the message tells them apart.
func isTooLarge(err error) bool {
	return status.Code(err) == codes.ResourceExhausted && strings.Contains(status.Convert(err).Message(), "larger than max")
}

// explain turns an error that a retry cannot fix into a problem or source.ErrReadTimeExpired. It only wraps any other.
func (r *Reader) explain(ctx context.Context, err error) error {
	switch status.Code(err) {
	case codes.PermissionDenied:
		return problem.New(problem.Forbidden, "Datastore refused the read: "+status.Convert(err).Message(),
			"Grant the service's account roles/datastore.viewer; /preflight gives the command.")
	case codes.NotFound:
		return problem.New(problem.NotFound, fmt.Sprintf("parameter database: project %s has no database %q", r.client.Project, r.database),
			"Check the name with: gcloud firestore databases list")
	case codes.InvalidArgument:
		if cause := r.checkSnapshot(ctx); cause != nil {
			return cause
		}
		return problem.New(problem.Invalid, "Datastore refused the read: "+status.Convert(err).Message(),
			"Check the kind, namespace, database and keys.")
	case codes.FailedPrecondition:
		if cause := r.checkSnapshot(ctx); cause != nil {
			return cause
		}
		return problem.New(problem.Permanent, "Datastore cannot run the query: "+status.Convert(err).Message(),
			"Kindsync needs only built-in indexes. Check that the database is in Datastore mode, and that its built-in indexes are not turned off.")
	}
	return fmt.Errorf("read Datastore: %w", err)
}

// checkSnapshot returns source.ErrReadTimeExpired if the read time has expired. A missing index and a bad query
// have the same status codes, so it makes a trivial query that can fail for no other reason.
func (r *Reader) checkSnapshot(ctx context.Context) error {
	if r.readTime.IsZero() {
		return nil
	}
	page, err := r.tryQuery(ctx, "", limited(r.keysQuery(), 1))
	if code := status.Code(err); code == codes.FailedPrecondition || code == codes.InvalidArgument {
		return source.ErrReadTimeExpired
	}
	if err != nil {
		return fmt.Errorf("read Datastore: %w", err)
	}
	page.Release()
	return nil
}
