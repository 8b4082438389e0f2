package model

import (
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

// A driver plays steps against one service, and tells the model what it sees.
type driver struct {
	env     *sandboxtest.Env
	queue   *queue
	model   *model
	held    *heldRun
	sent    map[int]sent     // by step
	digests map[string]value // of every value written
	log     strings.Builder
}

// sent is a request that started a run.
type sent struct {
	request request
	run     string
}

// A script gives steps, and may choose each by how things then stand.
type script func(*driver) iter.Seq[step]

type result struct {
	steps      []step
	transcript string
	fault      *fault
	tally      tally
}

// play stops at the first fault. Its subtest is there to stop the service afterwards.
func play(t *testing.T, steps script) (r result) {
	t.Run("play", func(t *testing.T) {
		env := sandboxtest.Start(t, sandboxtest.Options{Settings: map[string]string{"HASH_KEY": hashKey}})
		d := &driver{env: env, queue: newQueue(env.Backends), model: newModel(), sent: map[int]sent{}, digests: map[string]value{}}
		defer func() {
			d.abandon()
			r.transcript, r.tally = d.log.String(), d.model.tally
			if t.Failed() {
				t.Log("\n" + r.transcript)
			}
		}()
		for s := range steps(d) {
			r.steps = append(r.steps, s)
			if r.fault = d.step(s); r.fault != nil {
				return
			}
		}
	})
	return r
}

func (d *driver) note(format string, arguments ...any) {
	fmt.Fprintf(&d.log, "      -> "+format+"\n", arguments...)
}

func (d *driver) step(s step) *fault {
	fmt.Fprintln(&d.log, s)
	d.model.tally.count("step: " + string(s.action))
	for _, part := range []func(step) *fault{d.act, d.work, d.check} {
		if f := part(s); f != nil {
			return f
		}
	}
	return nil
}

func (d *driver) act(s step) *fault {
	switch s.action {
	case send:
		return d.send(s)
	case replay:
		return d.replay(s)
	case cancel:
		return d.cancel(s)
	case forget:
		return d.forget(s)
	case change:
		d.write(s)
	case flush:
		d.env.Do(http.MethodPost, "/sweep", "").Want(http.StatusOK)
		d.queue.makeFlushesDue()
	case release:
		return d.release(s)
	case dropTable, dropColumn:
		return d.drop(s)
	}
	return nil
}

// post sends a request and notes the answer.
func (d *driver) post(path string, headers ...string) (status int, answer report) {
	reply := d.env.Do(http.MethodPost, path, "", headers...)
	reply.Decode(&answer)
	d.note("%d %s", reply.Status, answer.Error.Message)
	return reply.Status, answer
}

func (d *driver) submit(r request, number int) (int, report) {
	// Requests without a key are the ones that can join a waiting run.
	if number%3 == 0 || r.route == newTable {
		return d.post(r.path(true))
	}
	return d.post(r.path(true), "Idempotency-Key", fmt.Sprint("step-", number))
}

func (d *driver) send(s step) *fault {
	r := s.request
	status, answer := d.submit(r, s.number)
	if f := d.model.judgeAnswer(r, status); f != nil {
		return f
	}
	if status >= http.StatusMultipleChoices {
		d.model.refused(r, status)
		return nil
	}
	d.model.tally.countRequest(r)
	switch {
	case r.has("dryRun"):
		return nil
	case r.route == newTable:
		after, f := d.read(r.table())
		if f != nil {
			return f
		}
		return d.model.created(r, after)
	}
	d.sent[s.number] = sent{r, answer.ID}
	return d.model.submitted(r, answer.ID)
}

// replayable returns the steps whose requests had an Idempotency-Key and got a run.
func (d *driver) replayable() []int {
	return slices.DeleteFunc(sorted(d.sent), func(number int) bool { return number%3 == 0 })
}

func (d *driver) replay(s step) *fault {
	if !slices.Contains(d.replayable(), s.earlier) {
		return nil
	}
	original := d.sent[s.earlier]
	if status, answer := d.submit(original.request, s.earlier); answer.ID != original.run {
		return broke("replay", "the answer is a %d, and not the original run", status)
	}
	return nil
}

func (d *driver) cancel(s step) *fault {
	r := d.model.run(d.sent[s.earlier].run)
	for _, other := range slices.Backward(d.model.unfinished()) {
		if other.table != nil && other.table.name == s.table {
			r = other
		}
	}
	if r == nil {
		return nil
	}
	status, _ := d.post("/runs/" + r.id + "/cancel")
	return d.model.cancelled(r, status)
}

func (d *driver) forget(s step) *fault {
	t := d.model.tables[s.table]
	status, _ := d.post("/bq/table/forget?table=" + fullName(s.table))
	switch isListed := t != nil && t.listed; {
	case isListed && status == http.StatusOK:
		d.model.forget(t)
	case isListed || status != http.StatusNotFound:
		return broke("forget", "the answer is a %d", status)
	}
	return nil
}

func (d *driver) write(s step) {
	for _, w := range s.writes {
		for _, path := range w.paths {
			d.digests[newValue(w.number, path).digest()] = newValue(w.number, path).hashed()
		}
		event, changed := d.commit(w)
		if !changed {
			continue
		}
		d.model.world = append(d.model.world, commit{w, event.New.GetVersion(), event.Time})
		if !s.lost {
			request, err := eventarc.NewRequest(d.env.URL+"/events/datastore", event)
			d.env.Must(err)
			d.env.Send(request).Want(http.StatusNoContent)
			d.model.notified(w)
		}
	}
}

// commit makes a write and returns its event. Deleting what is not there raises none.
func (d *driver) commit(w write) (event eventarc.Change, changed bool) {
	var mu sync.Mutex
	defer d.env.Backends.Datastore.OnChange(func(c eventarc.Change) {
		mu.Lock()
		defer mu.Unlock()
		if c.Key().GetPath()[0].GetKind() == w.kind {
			event, changed = c, true
		}
	})()
	k := sandboxtest.In(namespaceID(w.key.namespace), d.env.Key(w.key.id))
	k.Path[0].Kind = w.kind
	if w.paths == nil {
		d.env.Delete(k)
	} else {
		d.env.Put(sandboxtest.Entity(k, w.properties()))
	}
	mu.Lock()
	defer mu.Unlock()
	return event, changed
}

func (w write) properties() sandboxtest.Properties {
	properties := sandboxtest.Properties{}
	for _, path := range w.paths {
		text := string(newValue(w.number, path))
		switch outer, inner, nested := strings.Cut(path, "."); {
		case slices.Contains(counters, path):
			properties[path] = int(w.number)
		case !nested:
			properties[path] = text
		case properties[outer] == nil:
			properties[outer] = sandboxtest.Properties{inner: text}
		default:
			properties[outer].(sandboxtest.Properties)[inner] = text
		}
	}
	return properties
}

// drop skips a table whose run has started, because the model cannot know what that run has already seen of the table.
func (d *driver) drop(s step) *fault {
	t := d.model.tables[s.table]
	if t == nil || !t.contents.exists || d.held != nil && d.held.run.table == t && d.held.at != atStart {
		d.note("left out")
		return nil
	}
	if s.action == dropTable {
		d.env.Must(d.dataset().Table(t.name).Delete(d.env.TB.Context()))
	} else if _, has := t.contents.isJSON[s.column]; has {
		d.env.Query(fmt.Sprintf("ALTER TABLE `%s.%s.%s` DROP COLUMN %s", project, dataset, t.name, s.column))
		d.model.tally.countIf(s.column == deletedColumn, "dropped __deleted__")
	} else {
		d.note("left out")
		return nil
	}
	after, f := d.read(t.name)
	d.model.tampered(t, after)
	return f
}
