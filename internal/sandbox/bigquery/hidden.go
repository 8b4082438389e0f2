package bigquery

import (
	"bytes"
	"slices"
	"time"
)

// A hiddenBatch is rows that were acknowledged, and that readers do not see yet.
type hiddenBatch struct {
	batch
	until time.Time // zero means forever
}

func (h hiddenBatch) isDue() bool { return !h.until.IsZero() && !time.Now().Before(h.until) }

// chooseHidden splits an append's rows into those that readers will see and the rest.
func (s *Server) chooseHidden(rows [][]byte, faults Faults) (seen, unseen [][]byte) {
	struck := -1
	if s.strikes(faults.HiddenRowRate) {
		s.mu.Lock()
		struck = s.random.IntN(len(rows))
		s.mu.Unlock()
	}
	mark := []byte(faults.HideRowsContaining)
	if struck < 0 && len(mark) == 0 {
		return rows, nil
	}
	for i, row := range rows {
		if i == struck || len(mark) > 0 && bytes.Contains(row, mark) {
			unseen = append(unseen, row)
		} else {
			seen = append(seen, row)
		}
	}
	return seen, unseen
}

func (s *Server) hide(t *table, b batch, period time.Duration) {
	if b.rows == 0 {
		return
	}
	hidden := hiddenBatch{batch: b}
	if period > 0 {
		hidden.until = time.Now().Add(period)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.hidden = append(t.hidden, hidden)
}

// reveal puts the chosen batches first in line to be loaded. The caller holds Server.mu.
func (t *table) reveal(chosen func(hiddenBatch) bool) {
	var revealed []batch
	t.hidden = slices.DeleteFunc(t.hidden, func(h hiddenBatch) bool {
		if !chosen(h) {
			return false
		}
		revealed = append(revealed, h.batch)
		return true
	})
	t.pending = slices.Insert(t.pending, 0, revealed...)
}

// RevealRows lets readers see every row that a fault has hidden so far.
func (s *Server) RevealRows() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, d := range s.datasets {
		for _, t := range d.tables {
			t.reveal(func(hiddenBatch) bool { return true })
		}
	}
}
