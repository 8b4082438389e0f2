// Package buffers lends out the memory that pages and rows cross the network in.
//
// gRPC's own pool clears a buffer's whole capacity each time that it lends it, which costs
// about as much as the copy that then fills it. This pool clears nothing.
package buffers

import (
	"math/bits"
	"sync"

	"google.golang.org/grpc/mem"
)

// Pool returns buffers that may hold old data. A borrower must write each byte before it reads or sends it.
var Pool mem.BufferPool = new(bySize)

// CodecName is the name for a gRPC codec that reads or writes protobuf bytes itself. gRPC adds any
// other name to the content type, and Google's own clients send plain application/grpc.
const CodecName = ""

// bySize holds buffers of at least 1<<i bytes at index i.
type bySize [bits.UintSize]sync.Pool

func (p *bySize) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	buffer, ok := p[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:length]
	return buffer
}

func (p *bySize) Put(buffer *[]byte) {
	if size := uint(cap(*buffer)); size > 0 {
		p[bits.Len(size)-1].Put(buffer)
	}
}
