// Package load reads JSON files and managed exports as Datastore entities, one record at a time.
//
// Whatever Datastore cannot hold ends the load with an error that names
// the place and the cause; nothing is changed to make it fit.
package load

import (
	"errors"
	"io"
	"iter"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/status"

	"github.com/kindsync/kindsync/internal/sandbox/datastore"
)

var errStopped = errors.New("the caller stopped iterating")

// sequence converts and checks each object of a file.
func sequence(r io.Reader, wrapped bool, convert func(object) (*pb.Entity, error)) iter.Seq2[*pb.Entity, error] {
	return func(yield func(*pb.Entity, error) bool) {
		err := eachObject(r, wrapped, func(o object) error {
			entity, err := convert(o)
			if err != nil {
				return err
			}
			if err := datastore.Validate(entity); err != nil {
				return atLine(o.line, errors.New(status.Convert(err).Message()))
			}
			if !yield(entity, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// InDatabase gives the database to entities whose keys have no partition, as those of Records do.
func InDatabase(database string, entities iter.Seq2[*pb.Entity, error]) iter.Seq2[*pb.Entity, error] {
	return func(yield func(*pb.Entity, error) bool) {
		for e, err := range entities {
			if err == nil && e.Key.PartitionId == nil {
				e.Key.PartitionId = &pb.PartitionId{DatabaseId: database}
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// Into stores entities in a project of srv, and returns how many it stored.
// Each goes to the database and namespace in its key. One taken from another
// project moves to this one, and so do its references into its old project.
func Into(srv *datastore.Server, project string, entities iter.Seq2[*pb.Entity, error]) (int, error) {
	stored := 0
	for e, err := range entities {
		if err != nil {
			return stored, err
		}
		moveToProject(e, project)
		if err := srv.Put(project, e.Key.GetPartitionId().GetDatabaseId(), e); err != nil {
			return stored, err
		}
		stored++
	}
	return stored, nil
}
