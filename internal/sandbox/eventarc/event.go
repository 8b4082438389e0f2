package eventarc

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/sandbox/datastore"
)

// A Type is a CloudEvent type.
type Type string

// The types of Datastore event. Written covers the other three.
const (
	Written Type = "google.cloud.datastore.entity.v1.written"
	Created Type = "google.cloud.datastore.entity.v1.created"
	Updated Type = "google.cloud.datastore.entity.v1.updated"
	Deleted Type = "google.cloud.datastore.entity.v1.deleted"
)

// Default is how events and filters spell the default database and namespace.
const Default = "(default)"

// Field numbers of google.events.cloud.datastore.v1.EntityEventData and its PropertyMask.
const (
	valueField         = 1
	oldValueField      = 2
	updateMaskField    = 3
	propertyNamesField = 1
)

// A Change is what one commit did to one entity.
type Change = datastore.Change

func typeOf(c Change) Type {
	switch {
	case c.Old == nil:
		return Created
	case c.New == nil:
		return Deleted
	}
	return Updated
}

// NewRequest returns the request that delivers c as a Written event.
func NewRequest(url string, c Change) (*http.Request, error) {
	e, err := newEvent(Written, c)
	if err != nil {
		return nil, err
	}
	return e.request(url)
}

// An event is a CloudEvent in binary mode.
type event struct {
	header http.Header
	body   []byte
}

func newEvent(eventType Type, c Change) (event, error) {
	key := c.Key()
	if len(key.GetPath()) == 0 {
		return event{}, errors.New("a change needs an old or a new entity, with a key")
	}
	body, err := eventData(c)
	if err != nil {
		return event{}, fmt.Errorf("encode event: %w", err)
	}
	project, database := key.PartitionId.GetProjectId(), cmp.Or(key.PartitionId.GetDatabaseId(), Default)
	id, header := sha256.Sum256(body), http.Header{"Content-Type": {"application/protobuf"}}
	for attribute, value := range map[string]string{
		"specversion": "1.0",
		"id":          fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16]),
		"type":        string(eventType),
		"source":      "//firestore.googleapis.com/projects/" + project + "/databases/" + database,
		"subject":     "documents/" + entityPath(key),
		"time":        cmp.Or(c.Time, time.Now()).UTC().Format(time.RFC3339Nano),
		"project":     project,
		"location":    "us-central1",
		"database":    database,
		"namespace":   cmp.Or(key.PartitionId.GetNamespaceId(), Default),
		"entity":      entityPath(key),
	} {
		header.Set("Ce-"+attribute, value)
	}
	return event{header, body}, nil
}

func (e event) request(url string) (*http.Request, error) {
	req, err := http.NewRequest(http.MethodPost, url, bytes.NewReader(e.body))
	if err != nil {
		return nil, err
	}
	req.Header = e.header.Clone()
	return req, nil
}

// eventData encodes an EntityEventData. Its EntityResult has the v1 API's field numbers.
func eventData(c Change) ([]byte, error) {
	var data []byte
	for _, side := range []struct {
		field  protowire.Number
		result *pb.EntityResult
	}{{valueField, c.New}, {oldValueField, c.Old}} {
		if side.result == nil {
			continue
		}
		encoded, err := proto.Marshal(side.result)
		if err != nil {
			return nil, err
		}
		data = appendField(data, side.field, encoded)
	}
	if typeOf(c) == Updated {
		data = appendField(data, updateMaskField, updateMask(c.Old.Entity.GetProperties(), c.New.Entity.GetProperties()))
	}
	return data, nil
}

func updateMask(before, after map[string]*pb.Value) []byte {
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	var mask []byte
	for _, name := range slices.Compact(names) {
		if !proto.Equal(before[name], after[name]) {
			mask = appendField(mask, propertyNamesField, []byte(name))
		}
	}
	return mask
}

func appendField(b []byte, field protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(b, field, protowire.BytesType), content)
}

// entityPath formats a key for an event's attributes. Google does not document its
// escaping, and this only resembles it, so a receiver should take the key from the body.
func entityPath(key *pb.Key) string {
	escape := func(s string) string {
		if strings.Contains(s, "/") || s == "." || s == ".." {
			s = "__esc" + strings.NewReplacer("~", "~0", "/", "~1", ".", "~2").Replace(s) + "__"
		}
		return url.PathEscape(s)
	}
	var segments []string
	for _, element := range key.Path {
		segments = append(segments, escape(element.Kind), cmp.Or(escape(element.GetName()), fmt.Sprintf("__id%d__", element.GetId())))
	}
	return strings.Join(segments, "/")
}
