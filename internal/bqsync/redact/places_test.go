package redact

import (
	"fmt"
	"testing"
)

func TestACachedPlaceHasItsOwnPathAndVerdict(t *testing.T) {
	ps := places{judge: func(parent, name string) Verdict { return Verdict{Drop: parent == "a" && name == "x"} }}
	for i := range 3 * maxPlaces { // the cache fills and is emptied on the way
		ps.tidy()
		for _, parent := range []string{"a", "b"} {
			for _, name := range []string{"x", "x\x00", fmt.Sprint("key", i)} {
				p := ps.inside(ps.inside(&ps.root, []byte(parent)), []byte(name))
				if p.path != parent+"."+name || p.Drop != (p.path == "a.x") {
					t.Fatalf("%q in %q has the path %q, and Drop is %v", name, parent, p.path, p.Drop)
				}
			}
		}
	}
}
