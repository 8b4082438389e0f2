package content

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
)

// MaxInflated bounds what a value may inflate to, so that its row fits in one write to BigQuery even as base64.
const MaxInflated = 6 << 20

// What can go wrong with a compressed value.
var (
	ErrTooLarge = errors.New("it inflates past the limit")
	ErrBroken   = errors.New("it is broken")
	ErrFollowed = errors.New("other bytes follow it")
)

// An Inflater reads compressed values, and reuses its memory. The zero Inflater is ready for use, by one goroutine.
type Inflater struct {
	source  bytes.Reader
	zlib    io.ReadCloser
	gzip    gzip.Reader
	limited io.LimitedReader
}

// Inflate appends a value's content to dst. With an error, that is as much as it could read.
func (z *Inflater) Inflate(dst, stored []byte, format Format) ([]byte, error) {
	z.source.Reset(stored)
	stream, err := z.open(format)
	if err != nil {
		return dst, ErrBroken
	}
	z.limited = io.LimitedReader{R: stream, N: MaxInflated + 1}
	out := bytes.NewBuffer(dst)
	size, err := out.ReadFrom(&z.limited)
	switch {
	case size > MaxInflated:
		return out.Bytes(), ErrTooLarge
	case err != nil:
		return out.Bytes(), ErrBroken
	case z.source.Len() > 0:
		return out.Bytes(), ErrFollowed
	}
	return out.Bytes(), nil
}

// Followers returns the bytes after the compressed stream, once Inflate has returned ErrFollowed for stored.
func (z *Inflater) Followers(stored []byte) []byte { return stored[len(stored)-z.source.Len():] }

func (z *Inflater) open(format Format) (_ io.Reader, err error) {
	switch {
	case format == Gzip:
		return &z.gzip, z.gzip.Reset(&z.source)
	case z.zlib == nil:
		z.zlib, err = zlib.NewReader(&z.source)
		return z.zlib, err
	}
	return z.zlib, z.zlib.(zlib.Resetter).Reset(&z.source, nil)
}

// A Deflater is the inverse of an Inflater.
type Deflater struct {
	out  bytes.Buffer
	zlib *zlib.Writer
	gzip *gzip.Writer
}

// Deflate appends data to dst, compressed.
func (z *Deflater) Deflate(dst, data []byte, format Format) []byte {
	z.out = *bytes.NewBuffer(dst)
	stream := z.open(format)
	_, _ = stream.Write(data) // a Buffer takes everything
	_ = stream.Close()
	return z.out.Bytes()
}

func (z *Deflater) open(format Format) io.WriteCloser {
	if format == Gzip {
		if z.gzip == nil {
			z.gzip, _ = gzip.NewWriterLevel(nil, gzip.BestSpeed) // the level is valid
		}
		z.gzip.Reset(&z.out)
		return z.gzip
	}
	if z.zlib == nil {
		z.zlib, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed)
	}
	z.zlib.Reset(&z.out)
	return z.zlib
}
