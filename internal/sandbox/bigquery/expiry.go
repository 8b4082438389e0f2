package bigquery

import (
	"fmt"
	"time"
)

// Age brings the expiry of every table nearer, as if that much time had passed.
// A day is enough to lose the results of all queries so far.
func (s *Server) Age(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.datasets {
		for _, t := range d.tables {
			if meta := *t.meta; meta.ExpirationTime != 0 {
				meta.ExpirationTime = max(1, meta.ExpirationTime-by.Milliseconds())
				t.meta = &meta
			}
		}
	}
}

// expirePartitions deletes the rows of partitions that ended longer ago than the table keeps them.
// The caller holds the table's store.
func (s *Server) expirePartitions(t *table) error {
	meta := s.metaOf(t)
	p := partitioningOf(meta)
	if p.column == "" || meta.TimePartitioning.ExpirationMs == 0 {
		return nil
	}
	expired := fmt.Sprintf("(epoch_ms(%s + INTERVAL 1 %s) <= %d)", partitionOf(meta), p.unit, time.Now().UnixMilli()-meta.TimePartitioning.ExpirationMs)
	n, err := s.database.numbers(s.ctx, 1, "SELECT count(*) FROM "+t.relation+" WHERE "+expired)
	if err != nil || n[0] == 0 {
		return err
	}
	// Replace the relation, because a DELETE would conflict with running DML. That DML sees the replacement and runs again.
	t.replaced(nil)
	return s.database.createAs(s.ctx, t.relation, "SELECT * FROM "+t.relation+" WHERE "+expired+" IS NOT TRUE")
}
