package kv

import (
	"context"
	"errors"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/datastore"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	// PublicKind is the kind of the entries that /kv serves.
	PublicKind  = "kvs"
	privateKind = "kindsync_kvs"
)

// These set how an operation retries while other writers contend for its key.
const (
	firstBackoff    = 10 * time.Millisecond
	maxBackoff      = time.Second
	contentionLimit = time.Minute
)

// A Store is one key space. It is safe for concurrent use.
type Store struct {
	client *datastore.Client
	kind   string
}

// New returns the store in client's database.
func New(client *datastore.Client) *Store {
	return &Store{client: client, kind: PublicKind}
}

// Private returns a second key space in the same database, for the service's
// own entries. No key of the store from New can reach it, and its garbage is
// collected separately.
func (s *Store) Private() *Store {
	return &Store{client: s.client, kind: privateKind}
}

// Find returns key's entry, or NotFound if it is missing or has expired.
func (s *Store) Find(ctx context.Context, key string) (*KV, error) {
	at, err := s.entityKey(key)
	if err != nil {
		return nil, err
	}
	var entity datastore.PropertyList
	err = retryAborted(ctx, func() error { return s.client.Get(ctx, at, &entity) })
	return liveEntry(key, entity, err)
}

// liveEntry interprets the outcome of a lookup.
func liveEntry(key string, entity datastore.PropertyList, lookupErr error) (*KV, error) {
	if errors.Is(lookupErr, datastore.ErrNoSuchEntity) {
		return nil, NotFound
	}
	if lookupErr != nil {
		return nil, lookupErr
	}
	kv, err := fromEntity(key, entity)
	if err == nil && kv.expiredBy(time.Now()) {
		return nil, NotFound
	}
	return kv, err
}

// Put stores kv, replacing any entry with its key. If kv.Ttl is set, it updates kv.Expires.
func (s *Store) Put(ctx context.Context, kv *KV) error {
	at, err := s.entityKey(kv.Key)
	if err != nil {
		return err
	}
	entity, err := toEntity(kv)
	if err != nil {
		return err
	}
	return retryAborted(ctx, func() error {
		_, err := s.client.Put(ctx, at, entity)
		return err
	})
}

// Delete removes key's entry. A missing key is not an error.
func (s *Store) Delete(ctx context.Context, key string) error {
	at, err := s.entityKey(key)
	if err != nil {
		return err
	}
	return retryAborted(ctx, func() error { return s.client.Delete(ctx, at) })
}

// DeleteUnder removes the entries whose keys start with prefix, one at a time. It
// does not reach keys that are stored hashed: those like __this__, or not UTF-8.
func (s *Store) DeleteUnder(ctx context.Context, prefix string) error {
	if prefix == "" {
		return ErrEmptyKey
	}
	keys, err := s.client.GetAll(ctx, datastore.NewQuery(s.kind).KeysOnly().
		FilterField("__key__", ">=", datastore.NameKey(s.kind, prefix, nil)).
		FilterField("__key__", "<=", datastore.NameKey(s.kind, prefix+string(utf8.MaxRune), nil)), nil)
	for _, key := range keys {
		err = errors.Join(err, s.Delete(ctx, key.Name))
	}
	return err
}

// Modify atomically reads key's entry, lets change alter it, and stores it.
// If the key is missing or has expired, change gets an empty entry and false.
// An error from change aborts the write and is returned as it is.
//
// When another writer gets in the way, change is called again with the fresh
// entry, so it should have no other effects. It cannot rename the entry.
func (s *Store) Modify(ctx context.Context, key string, change func(kv *KV, exists bool) error) error {
	return s.decideThenWrite(ctx, key, change, func(tx *datastore.Transaction, at *datastore.Key, kv *KV) error {
		kv.Key = key
		entity, err := toEntity(kv)
		if err == nil {
			_, err = tx.Put(at, entity)
		}
		return err
	})
}

// DeleteIf atomically removes key's entry unless check, which is called as
// Modify's callback is, returns an error. That error is returned as it is.
func (s *Store) DeleteIf(ctx context.Context, key string, check func(kv *KV, exists bool) error) error {
	return s.decideThenWrite(ctx, key, check, func(tx *datastore.Transaction, at *datastore.Key, _ *KV) error {
		return tx.Delete(at)
	})
}

func (s *Store) decideThenWrite(ctx context.Context, key string,
	decide func(*KV, bool) error, write func(*datastore.Transaction, *datastore.Key, *KV) error,
) error {
	at, err := s.entityKey(key)
	if err != nil {
		return err
	}
	var refusal error
	err = s.transact(ctx, func(tx *datastore.Transaction) error {
		var entity datastore.PropertyList
		err := tx.Get(at, &entity)
		kv, err := liveEntry(key, entity, err)
		exists := err == nil
		if errors.Is(err, NotFound) {
			kv = &KV{Key: key}
		} else if err != nil {
			return err
		}
		if refusal = decide(kv, exists); refusal != nil {
			return errRefused
		}
		return write(tx, at, kv)
	}, datastore.BeginLater)
	if refusal != nil {
		return refusal
	}
	return err
}

// errRefused stands in for a callback's error, which must not be retried even if it looks like contention.
var errRefused = errors.New("refused by the callback")

// transact runs a transaction, and retries it only if it was aborted. The client's own retries also repeat a commit
// whose outcome is unknown, which could apply a change twice.
func (s *Store) transact(ctx context.Context, body func(*datastore.Transaction) error, options ...datastore.TransactionOption) error {
	options = append(options, datastore.MaxAttempts(1))
	return retryAborted(ctx, func() error {
		_, err := s.client.RunInTransaction(ctx, body, options...)
		return err
	})
}

// retryAborted repeats call while Datastore aborts it, which means that it had no effect.
func retryAborted(ctx context.Context, call func() error) error {
	start := time.Now()
	return gax.Invoke(ctx, func(context.Context, gax.CallSettings) error { return call() }, gax.WithRetry(func() gax.Retryer {
		return gax.OnErrorFunc(gax.Backoff{Initial: firstBackoff, Max: maxBackoff}, func(err error) bool {
			aborted := errors.Is(err, datastore.ErrConcurrentTransaction) || status.Code(err) == codes.Aborted
			return aborted && time.Since(start) <= contentionLimit
		})
	}))
}
