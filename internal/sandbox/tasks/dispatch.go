package tasks

import (
	"cmp"
	"time"

	pb "cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// Every function in this file except attempt expects its caller to hold Server.mu.

// schedule makes t due after a wait.
func (s *Server) schedule(t *task, wait time.Duration) {
	t.ScheduleTime = timestamppb.New(time.Now().Add(wait).Truncate(time.Microsecond))
	if s.faults.MaxDelay > 0 {
		wait += time.Duration(s.rand.Int64N(int64(s.faults.MaxDelay)))
	}
	t.timer = time.AfterFunc(wait, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		t.queue.due = append(t.queue.due, t)
		s.dispatch(t.queue)
	})
}

// dispatch starts as many due tasks as q allows.
func (s *Server) dispatch(q *queue) {
	for len(q.due) > 0 && q.State == pb.Queue_RUNNING && q.running < int(q.RateLimits.MaxConcurrentDispatches) {
		t := q.due[0]
		q.due = q.due[1:]
		switch {
		case t.removed():
		case s.roll(s.faults.Dropped):
			s.drop(t)
		default:
			q.running++
			s.workers.Go(func() { s.attempt(t) })
		}
	}
}

func (s *Server) drop(t *task) {
	s.stats.Dropped++
	s.remove(t)
}

func (s *Server) attempt(t *task) {
	q := t.queue
	err := q.limiter.Wait(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		q.running--
		s.dispatch(q)
	}()
	if err != nil || t.removed() {
		return
	}
	if s.roll(s.faults.Overlaps) {
		s.duplicate(t)
	}
	d := s.newDelivery(t)
	t.DispatchCount++
	t.LastAttempt = &pb.Attempt{ScheduleTime: t.ScheduleTime, DispatchTime: timestamppb.Now()}
	t.FirstAttempt = cmp.Or(t.FirstAttempt, &pb.Attempt{DispatchTime: t.LastAttempt.DispatchTime})

	s.mu.Unlock()
	result := s.deliver(d)
	s.mu.Lock()
	if !t.removed() {
		s.settle(t, result)
	}
}

// settle acknowledges, retries or gives up on t after an attempt.
func (s *Server) settle(t *task, result outcome) {
	if result.status/100 == 2 {
		if s.roll(s.faults.Duplicates) {
			s.duplicate(t)
		}
		s.remove(t)
		return
	}
	t.previous = result
	if result.status != 0 {
		t.ResponseCount++
		t.LastAttempt.ResponseTime = timestamppb.Now()
		if result.status < 500 {
			t.executions++
		}
	}
	config := withDefaults(t.RetryConfig, t.queue.RetryConfig)
	if exhausted(config, t.DispatchCount, time.Since(t.FirstAttempt.DispatchTime.AsTime())) {
		s.drop(t)
		return
	}
	s.schedule(t, max(backoff(config, t.DispatchCount), min(result.retryAfter, config.MaxBackoff.AsDuration())))
}

// duplicate delivers a second copy of t and ignores the response.
func (s *Server) duplicate(t *task) {
	d := s.newDelivery(t)
	s.addPending(1)
	s.workers.Go(func() {
		s.deliver(d)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.addPending(-1)
	})
}
