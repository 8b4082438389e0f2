package httpapi

import (
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/source/datastore"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// Cloud Tasks, Cloud Scheduler and Eventarc call these routes, and retry any request that does not get a 2xx.

const (
	maxTaskBytes    = 16 << 10
	maxEventBytes   = 3 << 20 // an update holds the entity twice
	eventTypePrefix = "google.cloud.datastore.entity.v1."
)

func (s *Server) work(w http.ResponseWriter, r *http.Request) error {
	body, err := web.ReadBody(w, r, maxTaskBytes)
	if err != nil {
		return err
	}
	var task queue.Task
	if err := json.Unmarshal(body, &task); err != nil || task.Version != queue.FormatVersion {
		return web.Refuse(http.StatusBadRequest, fmt.Sprintf("the body is not a task of format %d", queue.FormatVersion),
			"This is expected during a rollout. Cloud Tasks retries the task until an instance of the newer release gets it.")
	}
	retries, _ := strconv.Atoi(r.Header.Get("X-CloudTasks-TaskRetryCount"))
	if err := s.Sync.Work(r.Context(), task, retries); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func ping(w http.ResponseWriter, _ *http.Request) error {
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) sweep(w http.ResponseWriter, r *http.Request) error {
	if err := web.Form(w, r).Err(); err != nil {
		return err
	}
	swept, err := s.Sync.Sweep(r.Context())
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, swept)
}

func (s *Server) recordEvent(w http.ResponseWriter, r *http.Request) error {
	const remedy = "Point a Datastore trigger here, made with --event-data-content-type=application/protobuf."
	if eventType := r.Header.Get("Ce-Type"); !strings.HasPrefix(eventType, eventTypePrefix) {
		return web.Refuse(http.StatusBadRequest, fmt.Sprintf("header ce-type: %.100q is not a Datastore entity event", eventType), remedy)
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); !strings.HasSuffix(mediaType, "protobuf") {
		return web.Refuse(http.StatusUnsupportedMediaType, "the event's data is not application/protobuf", remedy)
	}
	body, err := web.ReadBody(w, r, maxEventBytes)
	if err != nil {
		return err
	}
	key, err := datastore.KeyOfEvent(body)
	if err != nil {
		return web.Refuse(http.StatusBadRequest, "the body is not EntityEventData: "+err.Error(), remedy)
	}
	if key.PartitionId == nil {
		key.PartitionId = new(datastorepb.PartitionId)
	}
	if key.PartitionId.DatabaseId == "" {
		key.PartitionId.DatabaseId = r.Header.Get("Ce-Database")
	}
	if key.PartitionId.DatabaseId == table.DefaultName {
		key.PartitionId.DatabaseId = ""
	}
	if err := s.Sync.RecordChange(r.Context(), key); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
