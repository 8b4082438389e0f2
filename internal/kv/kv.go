// Package kv is a key-value store on Cloud Datastore, with expiry, atomic
// updates and garbage collection.
//
// An entry is an entity of kind "kvs", named by its key, with the properties
// Key, Value and Expires. Entries that an App Engine app keeps in that shape
// can be read and written in place.
package kv

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"time"
)

const (
	// MaxKeyBytes is Datastore's limit on the name of an entity.
	MaxKeyBytes = 1500
	// MaxValueBytes is Datastore's limit on an unindexed value.
	MaxValueBytes = 1_000_000
	// MaxDecompressedBytes bounds what Decompress produces, and so what Compress accepts.
	MaxDecompressedBytes = 32 << 20
)

// NotFound is Find's error for a key that is missing or has expired.
var NotFound = errors.New("Key-value pair was not found") //nolint:staticcheck // callers rely on this name and text

// These errors refuse input that is outside the limits. Nothing has been stored or changed when one is returned.
var (
	ErrEmptyKey      = errors.New("the key is empty")
	ErrKeyTooLong    = fmt.Errorf("the key is longer than %d bytes", MaxKeyBytes)
	ErrValueTooLarge = errors.New("the value is too large")
)

// A KV is one entry.
type KV struct {
	Key     string // any 1 to MaxKeyBytes bytes
	Value   []byte
	Expires time.Time // zero for never; stored to the microsecond

	// Ttl is not stored. Unless it is zero, a write sets Expires that far ahead.
	Ttl time.Duration
}

// expiredBy reports whether the entry has an expiry, and it is not after t.
func (kv *KV) expiredBy(t time.Time) bool {
	return !kv.Expires.IsZero() && !kv.Expires.After(t)
}

// Compress replaces Value with its gzip form.
func (kv *KV) Compress() error {
	if err := checkSize(kv.Value, MaxDecompressedBytes); err != nil {
		return err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := w.Write(kv.Value)
	if err = errors.Join(err, w.Close()); err != nil {
		return fmt.Errorf("compress: %w", err)
	}
	kv.Value = packed.Bytes()
	return nil
}

// Decompress undoes Compress. On an error Value is left as it was.
func (kv *KV) Decompress() error {
	r, err := gzip.NewReader(bytes.NewReader(kv.Value))
	if err != nil {
		return fmt.Errorf("decompress: %w", err)
	}
	value, err := io.ReadAll(io.LimitReader(r, MaxDecompressedBytes+1))
	if err == nil {
		err = checkSize(value, MaxDecompressedBytes)
	}
	if err != nil {
		return fmt.Errorf("decompress: %w", err)
	}
	kv.Value = value
	return nil
}

// Encode sets Value to the gob form of v.
func (kv *KV) Encode(v any) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(v); err != nil {
		return fmt.Errorf("encode: %w", err)
	}
	kv.Value = encoded.Bytes()
	return nil
}

// Decode reads the gob in Value into what v points to.
func (kv *KV) Decode(v any) error {
	if err := gob.NewDecoder(bytes.NewReader(kv.Value)).Decode(v); err != nil {
		return fmt.Errorf("decode: %w", err)
	}
	return nil
}

func checkSize(value []byte, limit int) error {
	if len(value) > limit {
		return fmt.Errorf("%w: the limit is %d bytes", ErrValueTooLarge, limit)
	}
	return nil
}
