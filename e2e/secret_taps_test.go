package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
)

// This file records what leaves the service.

// The ways out.
const (
	viaStorageWrite = "the Storage Write connection"
	viaREST         = "SQL, its parameters and other requests to BigQuery"
	viaState        = "the state in Datastore"
	viaReplies      = "the replies"
	viaLogs         = "the logs"
)

var waysOut = []string{viaStorageWrite, viaREST, viaState, viaReplies, viaLogs}

type taps struct {
	mu       sync.Mutex
	pieces   map[string][][]byte
	streams  map[string][]byte // by connection and stream, so that a value that spans two frames is whole
	logsRead int
}

// deployTapped starts an instance that has the hash key, and whose output is recorded.
func deployTapped(e *env, more settings) *taps {
	t := new(taps)
	t.take()
	all := settings{"HASH_KEY": hashKey, "BIGQUERY_STORAGE_EMULATOR_HOST": t.tapStorageWrite(e), "BIGQUERY_EMULATOR_HOST": t.tapREST(e)}
	maps.Copy(all, more)
	// Every version counts, since a record may be overwritten or deleted before the test looks.
	e.TB.Cleanup(e.Backends.Datastore.OnChange(func(c eventarc.Change) {
		if c.Key().GetPath()[0].GetKind() != e.Kind {
			record, _ := proto.Marshal(c.New) // it came as a message
			t.add(viaState, record)
		}
	}))
	e.HTTP.Transport = tappedTransport{e.HTTP.Transport.(*http.Transport), t}
	e.Redeploy(options{Settings: all})
	return t
}

func (t *taps) add(way string, piece []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pieces[way] = append(t.pieces[way], piece)
}

// take returns what has left by each way since the last call.
func (t *taps) take() map[string][][]byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	logs.mu.Lock()
	defer logs.mu.Unlock()
	taken := t.pieces
	if taken != nil {
		taken[viaStorageWrite] = slices.Collect(maps.Values(t.streams))
		taken[viaLogs] = bytes.Split(bytes.Clone(logs.buffer.Bytes()[t.logsRead:]), []byte("\n"))
	}
	t.pieces, t.streams, t.logsRead = map[string][][]byte{}, map[string][]byte{}, logs.buffer.Len()
	return taken
}

type tappedTransport struct {
	*http.Transport
	taps *taps
}

func (t tappedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	response.Body.Close()
	t.taps.add(viaReplies, fmt.Appendf(nil, "%s %v %s", r.URL.Path, response.Header, body))
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, err
}

// tapREST returns the address of a proxy to the stand-in.
func (t *taps) tapREST(e *env) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: e.Backends.BigQuery.RESTAddr()})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the stand-in refuses a body that is cut short
		t.add(viaREST, fmt.Appendf(nil, "%s %s", r.URL, body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	}))
	e.TB.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// tapStorageWrite returns the address of a relay to the stand-in.
func (t *taps) tapStorageWrite(e *env) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e.Must(err)
	e.TB.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go t.relay(client, e.Backends.BigQuery.StorageAddr())
		}
	}()
	return listener.Addr().String()
}

// relay passes HTTP/2 frames on, each once it has been recorded. It ends when either side does.
func (t *taps) relay(client net.Conn, to string) {
	const prefaceBytes, headerBytes, dataFrame = 24, 9, 0
	defer client.Close()
	server, err := net.Dial("tcp", to)
	if err != nil {
		return
	}
	defer server.Close()
	go func() {
		_, _ = io.Copy(client, server)
		client.Close()
	}()
	for _, err = io.CopyN(server, client, prefaceBytes); err == nil; {
		header := make([]byte, headerBytes)
		if _, err = io.ReadFull(client, header); err != nil {
			return
		}
		payload := make([]byte, binary.BigEndian.Uint32(header)>>8)
		if _, err = io.ReadFull(client, payload); err != nil {
			return
		}
		stream := fmt.Sprint(client.RemoteAddr(), binary.BigEndian.Uint32(header[5:]), header[3] == dataFrame)
		t.mu.Lock()
		t.streams[stream] = append(t.streams[stream], payload...)
		t.mu.Unlock()
		_, err = server.Write(append(header, payload...))
	}
}
