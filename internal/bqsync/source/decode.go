package source

import (
	"fmt"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/problem"
)

// Decode unmarshals one of a page's entities.
func Decode(entity []byte) (*datastorepb.EntityResult, error) {
	result := new(datastorepb.EntityResult)
	if err := proto.Unmarshal(entity, result); err != nil {
		return nil, fmt.Errorf("decode an entity: %w", err)
	}
	return result, nil
}

// Unreadable returns the problem of an entity whose bytes are malformed.
func Unreadable(err error) error {
	return problem.New(problem.Permanent, fmt.Sprintf("the source sent an entity that cannot be read: %v", err),
		"The table is unchanged. Run again, and report it if it recurs.")
}
