package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/status"

	"github.com/kindsync/kindsync/internal/entityproto"
	"github.com/kindsync/kindsync/internal/sandbox/datastore"
)

// Exports loads managed exports into one database of one project.
type Exports struct {
	Database string // empty for the default one

	store   *datastore.Server
	project string
	sample  int
	taken   map[string]int // by kind
	sources map[collection]*folder
}

// A collection is one kind in one namespace. An export keeps all of its entities in a single folder.
type collection struct{ namespace, kind string }

// NewExports takes at most sample entities of each kind from all its exports together, or all if sample is 0.
func NewExports(store *datastore.Server, project string, sample int) *Exports {
	return &Exports{store: store, project: project, sample: sample, taken: map[string]int{}, sources: map[collection]*folder{}}
}

// Load stores the export below a folder, or beside a metadata file, and returns how many entities of each kind it took.
func (x *Exports) Load(ctx context.Context, path string) (map[string]int, error) {
	folders, err := findFolders(path)
	if err != nil {
		return nil, err
	}
	for _, f := range folders {
		if len(f.missing) > 0 && x.sample == 0 {
			return nil, fmt.Errorf("%s lacks %d of the shards that its metadata lists, such as %s; copy the export again, or pass -sample N to try the part that is there",
				f.path, len(f.missing), f.missing[0])
		}
	}
	counts := map[string]int{}
	for _, f := range folders {
		for _, name := range f.shards {
			if x.hasEnough(f.kind) {
				break
			}
			if err := x.loadShard(ctx, f, filepath.Join(f.path, name), counts); err != nil {
				return nil, err
			}
		}
	}
	for _, f := range folders {
		if len(f.missing) > 0 && f.kind != "" && x.taken[f.kind] == 0 {
			return nil, fmt.Errorf("%s has no entity in the shards that are there; copy more of them, such as %s", f.path, f.missing[0])
		}
	}
	return counts, nil
}

func (x *Exports) hasEnough(kind string) bool { return x.sample > 0 && x.taken[kind] >= x.sample }

func (x *Exports) loadShard(ctx context.Context, f *folder, path string, counts map[string]int) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	shard := newShardReader(file)
	for ctx.Err() == nil && !x.hasEnough(f.kind) {
		record, err := shard.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = x.take(f, record, counts)
		}
		if err != nil {
			return fmt.Errorf("%s: offset %d: %w", path, shard.offset, err)
		}
	}
	return ctx.Err()
}

// take stores a record, unless the sample has enough of its kind.
func (x *Exports) take(f *folder, record []byte, counts map[string]int) error {
	// When a large export of all kinds is sampled, this skips nearly every record without decoding it.
	if namespace, kind := entityproto.Peek(record); x.hasEnough(string(kind)) && x.sources[collection{string(namespace), string(kind)}] == f {
		return nil
	}
	entity, err := entityproto.Decode(record)
	key := entity.Key
	path := key.GetPath()
	if len(path) == 0 || path[len(path)-1].IdType == nil {
		return errors.New("the record is not an entity with a complete key; pass a managed export, as `gcloud datastore export` makes")
	}
	kind := path[len(path)-1].Kind
	switch c := (collection{key.GetPartitionId().GetNamespaceId(), kind}); x.sources[c] {
	case f:
	case nil:
		x.sources[c] = f
	default:
		return errTwoExports(kind, x.sources[c], f)
	}
	if kind != f.kind {
		f.kind = "" // the folder holds other kinds than its name says
	}
	if x.hasEnough(kind) {
		return nil
	}
	if err != nil {
		return errEntity(key, "cannot be read", err.Error())
	}
	adopt(entity, x.project, x.Database)
	dropNicknames(entity)
	if err := x.store.Put(x.project, x.Database, entity); err != nil {
		return errEntity(key, "is refused by the Datastore stand-in", status.Convert(err).Message())
	}
	x.taken[kind]++
	counts[kind]++
	return nil
}

func errEntity(key *pb.Key, fault, cause string) error {
	name := ""
	for _, element := range key.Path {
		if name += "/" + element.Kind; element.GetName() != "" {
			name += fmt.Sprintf(",%q", element.GetName())
		} else {
			name += fmt.Sprintf(",%d", element.GetId())
		}
	}
	if namespace := key.GetPartitionId().GetNamespaceId(); namespace != "" {
		name += fmt.Sprintf(" in namespace %q", namespace)
	}
	return fmt.Errorf("entity %s %s: %s; change or delete it and export again, or load only the folders of other kinds", name, fault, cause)
}
