package buffers_test

import (
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/buffers"
)

func TestBuffersHaveTheLengthAskedForWhateverCameBack(t *testing.T) {
	for length := range 300 {
		buffers.Pool.Put(new(make([]byte, 0, length)))
	}
	for length := 300; length >= 0; length-- {
		buffer := buffers.Pool.Get(length)
		if len(*buffer) != length {
			t.Fatalf("asked for %d bytes, got %d", length, len(*buffer))
		}
		*buffer = (*buffer)[length/2:]
		buffers.Pool.Put(buffer)
	}
}
