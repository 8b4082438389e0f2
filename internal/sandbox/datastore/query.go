package datastore

import (
	"context"
	"math"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/mem"
)

const (
	maxPageResults = 300
	maxPageSkipped = 1000
	maxReplyBytes  = 4_000_000
	resultOverhead = 80 // an EntityResult's bytes besides its entity and position
)

// A query is a plan with the part of its results that the caller wants.
type query struct {
	*plan
	fingerprint
	window        span
	offset, limit int
}

// A page is one batch of results.
type page struct {
	hits      []hit
	skipped   int
	skippedTo string // where to go on after the skipped results
	next      string // where to go on after the page
	more      pb.QueryResultBatch_MoreResultsType
}

func (s *Server) newQuery(db database, id *pb.PartitionId, q *pb.Query) (*query, error) {
	p, err := newPlan(db, id, q)
	if err != nil {
		return nil, err
	}
	result := &query{plan: p, fingerprint: newFingerprint(p.partition, q), offset: int(q.Offset), limit: math.MaxInt}
	if q.Limit != nil {
		result.limit = int(q.Limit.Value)
	}
	faults := s.faults.Load()
	if len(q.StartCursor)+len(q.EndCursor) > 0 && s.dice.roll(faults.InvalidCursors) {
		return nil, errCursor
	}
	if faults.NoScatter && p.walk != nil && p.walk.property == scatterProperty {
		p.spans = nil
	}
	result.window, err = result.fingerprint.window(q)
	return result, err
}

func (s *Server) runQuery(ctx context.Context, db database, req *pb.RunQueryRequest) (encodedReply, error) {
	if req.GetGqlQuery() != nil || req.PropertyMask != nil || req.ExplainOptions != nil && !req.ExplainOptions.Analyze {
		return nil, unimplemented("GQL, property masks or query plans")
	}
	q, err := s.newQuery(db, req.PartitionId, req.GetQuery())
	if err != nil {
		return nil, err
	}
	faults, size := s.faults.Load(), maxPageResults
	if !followsEmptyPage(req.GetQuery()) && s.dice.roll(faults.EmptyPages) {
		size = 0
	} else if s.dice.roll(faults.ShortPages) {
		size = 1 + s.dice.intN(1+s.dice.intN(max(1, min(size, q.limit)-1)))
	}

	var pg page
	seen, err := s.read(ctx, db, req.ReadOptions, func(at micros) footprint {
		pg = s.store.page(q, size, faults.replyBytes(), at)
		return footprint{entities: q.addresses(pg.hits), plan: q.plan, scanned: q.scanned(pg)}
	})
	if err != nil {
		return nil, err
	}
	if q.kind == namespaceKind {
		if err := pause(ctx, time.Duration(len(pg.hits)+pg.skipped)*faults.NamespaceLatency); err != nil {
			return nil, err
		}
	}
	if pg.more == pb.QueryResultBatch_NO_MORE_RESULTS && s.dice.roll(faults.FalseMoreResults) {
		pg.more = pb.QueryResultBatch_MORE_RESULTS_AFTER_LIMIT
	}
	billed := 1
	if q.result == pb.EntityResult_FULL || faults.BillEachKey {
		billed = max(1, len(pg.hits)+pg.skipped)
	}
	s.meter.read(q.kind, billed)
	rest := &pb.RunQueryResponse{Transaction: seen.began}
	if req.ExplainOptions != nil {
		rest.ExplainMetrics = &pb.ExplainMetrics{ExecutionStats: &pb.ExecutionStats{ResultsReturned: int64(len(pg.hits)), ReadOperations: int64(billed)}}
	}
	return q.reply(pg, size == 0, seen, rest), nil
}

// page collects up to size results, of up to maxBytes together.
func (s *store) page(q *query, size, maxBytes int, at micros) page {
	pg := page{next: q.window.start, more: pb.QueryResultBatch_NOT_FINISHED}
	if size == 0 {
		return pg
	}
	pg.hits = make([]hit, 0, min(size, q.limit))
	// An array property gives an entity several index entries. Duplicates are removed within a page, but not across pages.
	var returned map[string]bool
	if q.walk != nil && q.result != pb.EntityResult_PROJECTION {
		returned = map[string]bool{}
	}
	last, bytes, exhausted := "", 0, true
	for h := range s.scan(q.plan, q.window, at) {
		if returned[h.path] {
			last = h.position
			continue
		}
		if pg.skipped < min(q.offset, maxPageSkipped) {
			pg.skipped, pg.skippedTo = pg.skipped+1, after(h.position)
		} else {
			h.entity = q.shape(h)
			bytes += len(h.entity) + len(h.position) + resultOverhead
			if pg.skipped < q.offset || len(pg.hits) == cap(pg.hits) || bytes > maxBytes {
				exhausted = false
				break
			}
			pg.hits = append(pg.hits, h)
		}
		if last = h.position; returned != nil {
			returned[h.path] = true
		}
	}
	if last != "" {
		pg.next = after(last)
	}
	switch {
	case exhausted && q.window.end != everything.end:
		pg.more = pb.QueryResultBatch_MORE_RESULTS_AFTER_CURSOR
	case exhausted:
		pg.more = pb.QueryResultBatch_NO_MORE_RESULTS
	case pg.skipped == q.offset && len(pg.hits) == q.limit:
		pg.more = pb.QueryResultBatch_MORE_RESULTS_AFTER_LIMIT
	}
	return pg
}

// shape returns as much of a hit's entity as the query asks for.
func (q *query) shape(h hit) []byte {
	switch q.result {
	case pb.EntityResult_KEY_ONLY:
		return keyOnly(h.entity)
	case pb.EntityResult_PROJECTION:
		var scratch [128]byte
		entry := appendField(appendField(scratch[:0], mapKeyField, []byte(q.walk.property)), mapValueField, h.value)
		key := keyOnly(h.entity)
		return appendField(append(make([]byte, 0, len(key)+len(entry)+4), key...), entityPropertiesField, entry)
	default:
		return h.entity
	}
}

// scanned is the span on whose contents a page depends.
func (q *query) scanned(pg page) span {
	if pg.more == pb.QueryResultBatch_NOT_FINISHED || pg.more == pb.QueryResultBatch_MORE_RESULTS_AFTER_LIMIT {
		return span{q.window.start, pg.next}
	}
	return q.window
}

func (q *query) addresses(hits []hit) func() []lockID {
	return func() []lockID {
		ids := make([]lockID, len(hits))
		for i, h := range hits {
			ids[i] = lockID{q.partition, h.path}
		}
		return ids
	}
}

// reply encodes a RunQueryResponse around the stored bytes. rest has its fields besides the batch.
func (q *query) reply(pg page, injectedEmpty bool, seen snapshot, rest *pb.RunQueryResponse) encodedReply {
	batch := &pb.QueryResultBatch{
		EntityResultType: q.result,
		SkippedResults:   int32(pg.skipped),
		EndCursor:        q.cursor(pg.next, ordinaryCursor),
		MoreResults:      pg.more,
		ReadTime:         seen.at.proto(),
	}
	if injectedEmpty {
		batch.EndCursor = q.cursor(pg.next, emptyPageCursor)
	}
	if pg.skipped > 0 {
		batch.SkippedCursor = q.cursor(pg.skippedTo, ordinaryCursor)
	}
	if !seen.eventual {
		batch.SnapshotVersion = seen.at.version()
	}
	body := replyBuffers.Get(0)
	var cursor []byte
	for i := range pg.hits {
		h := &pg.hits[i]
		var whole *revision
		if q.result == pb.EntityResult_FULL {
			whole = &h.revision
		}
		cursor = q.appendCursorAfter(cursor[:0], h.position)
		*body = appendResult(*body, batchResultsField, h.entity, cursor, whole)
	}
	*body = appendMessage(*body, batch)
	head := appendHeader(appendMessage(nil, rest), queryBatchField, len(*body))
	return encodedReply{mem.SliceBuffer(head), mem.NewBuffer(body, &replyBuffers)}
}
