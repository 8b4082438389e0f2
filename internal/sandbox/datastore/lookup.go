package datastore

import (
	"context"
	"slices"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
)

const maxLookupKeys = 1000

// A wanted is one key of a Lookup.
type wanted struct {
	key *pb.Key
	address
	revision
}

func (s *Server) lookup(ctx context.Context, db database, req *pb.LookupRequest) (encodedReply, error) {
	if req.PropertyMask != nil {
		return nil, unimplemented("property masks")
	}
	keys, err := s.wantedKeys(db, req.Keys)
	if err != nil {
		return nil, err
	}
	locks := func() []lockID {
		ids := make([]lockID, len(keys))
		for i, k := range keys {
			ids[i] = k.lockID()
		}
		return ids
	}
	seen, err := s.read(ctx, db, req.ReadOptions, func(at micros) footprint {
		for i := range keys {
			keys[i].revision = s.store.get(keys[i].address, at)
		}
		return footprint{entities: locks}
	})
	if err != nil {
		return nil, err
	}

	rest := &pb.LookupResponse{Transaction: seen.began, ReadTime: seen.at.proto()}
	faults := s.faults.Load()
	body, room := replyBuffers.Get(0), faults.replyBytes()
	for _, k := range keys {
		room -= proto.Size(k.key) + resultOverhead
	}
	for i, k := range keys {
		// A Lookup that begins a transaction defers keys only if they do not fit. Clients
		// ask for deferred keys with the same options, which would begin a second transaction.
		atWill := seen.began == nil && (i >= maxPageResults || s.dice.roll(faults.DeferredLookups))
		switch {
		case i > 0 && (atWill || len(*body)+len(k.entity) > room):
			rest.Deferred = append(rest.Deferred, k.key)
			continue
		case k.exists():
			*body = appendResult(*body, lookupFoundField, k.entity, nil, &k.revision)
		default:
			rest.Missing = append(rest.Missing, &pb.EntityResult{Entity: &pb.Entity{Key: k.key}, Version: seen.at.version()})
		}
		s.meter.read(k.kind, 1)
	}
	*body = appendMessage(*body, rest)
	return encodedReply{mem.NewBuffer(body, &replyBuffers)}, nil
}

// wantedKeys checks keys and returns the distinct ones, partly shuffled because the service promises no order.
func (s *Server) wantedKeys(db database, keys []*pb.Key) ([]wanted, error) {
	if len(keys) == 0 || len(keys) > maxLookupKeys {
		return nil, invalid("a lookup takes 1 to %d keys, not %d", maxLookupKeys, len(keys))
	}
	distinct, seen := make([]wanted, 0, len(keys)), make(map[address]bool, len(keys))
	for _, k := range keys {
		key, a, err := db.key(k, keyRules{reserved: true})
		if err != nil {
			return nil, err
		}
		if !seen[a] {
			seen[a] = true
			distinct = append(distinct, wanted{key: key, address: a})
		}
	}
	slices.Reverse(distinct[s.dice.intN(len(distinct)):])
	return distinct, nil
}
