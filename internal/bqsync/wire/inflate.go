package wire

import (
	"errors"

	"github.com/kindsync/kindsync/internal/bqsync/content"
)

// keepInflated is how much buffer a Reader keeps between entities.
const keepInflated = 2 << 20

// Inflate replaces the entity's zlib blobs with their content. A blob that is broken, or that inflates
// past the limit, stays as stored. If the other blobs pass the limit together, they all stay as stored,
// so that the result does not depend on the order of the properties.
func (r *Reader) Inflate() {
	if len(r.compressed) == 0 {
		return
	}
	if r.inflated = r.inflated[:0]; cap(r.inflated) > keepInflated {
		r.inflated = nil
	}
	for _, v := range r.compressed {
		from := len(r.inflated)
		var err error
		if r.inflated, err = r.inflater.Inflate(r.inflated, v.Bytes, content.Zlib); err != nil {
			if r.inflated = r.inflated[:from]; errors.Is(err, content.ErrTooLarge) {
				v.Flags |= HugeZlib
			} else {
				v.Flags |= BadZlib
			}
			continue
		}
		if len(r.inflated) > content.MaxInflated {
			r.deflate()
			return
		}
		v.Items = r.values.take(1)
		v.Items[0] = Value{Bytes: v.Bytes}
		v.Bytes = r.inflated[from:]
		v.Flags |= Inflated
	}
}

// deflate leaves every zlib blob as stored.
func (r *Reader) deflate() {
	for _, v := range r.compressed {
		if v.Is(Inflated) {
			v.Bytes = v.Items[0].Bytes
		}
		v.Flags = v.Flags&^(Inflated|BadZlib) | HugeZlib
	}
}
