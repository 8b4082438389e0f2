package dynamodb

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/kindsync/kindsync/internal/messaging"
)

// Messages that the first release wrote do not name their markers. Each marker has its own partition, so only a scan of
// the table finds those. They are the markers without an epoch.

// allLinkedKey is a row which says that the last such marker has expired, so that no deletion scans again.
var allLinkedKey = key{"markers", "linked"}

// A markerScan is how far a deletion has scanned. The counter holds it between calls.
type markerScan struct {
	After key  `json:"after,omitzero"`
	Found bool `json:"found,omitempty"` // the scan has met a marker without an epoch, in any chat
}

func (m markerScan) text() string {
	encoded, _ := json.Marshal(m) // it holds only text and a flag
	return string(encoded)
}

func (d *deletion) removeUnlinkedMarkers(ctx context.Context) error {
	// Another call may have removed the messages that call for the scan.
	var counter counterRow
	var allLinked header
	err := retry(ctx, otherAttempts, func() error {
		return d.getEach(ctx, target{d.messages, counterKey(d.chat), &counter}, target{d.messages, allLinkedKey, &allLinked})
	})
	if err != nil || counter.MarkerScan == "" || allLinked.exists() {
		return err
	}
	var at markerScan
	if json.Unmarshal([]byte(counter.MarkerScan), &at) != nil {
		return fmt.Errorf("%w: a counter's marker_scan is unreadable", messaging.ErrCorrupt)
	}
	for {
		markers, next, err := d.scanMarkers(ctx, at.After)
		if err != nil {
			return err
		}
		for _, marker := range markers {
			if at.Found = true; marker.Chat == d.chat {
				if err := d.remove(ctx, d.messages, marker.key, 0); err != nil {
					return err
				}
			}
		}
		if !next.exists() {
			return d.noteAllLinked(ctx, at)
		}
		at.After = next.key
		if err := d.commitPending(ctx, "SET marker_scan = :value", at.text()); err != nil {
			return err
		}
	}
}

// scanMarkers returns a page of the chat's markers and of those without an epoch, and the row to go on after.
func (d *deletion) scanMarkers(ctx context.Context, after key) (markers []header, next header, err error) {
	input := &dynamodb.ScanInput{
		TableName: &d.messages, ConsistentRead: new(true), ProjectionExpression: new("pk, sk, chat_id"),
		FilterExpression:          new("row_type = :marker AND (chat_id = :chat OR attribute_not_exists(epoch))"),
		ExpressionAttributeValues: item{":marker": text("marker"), ":chat": text(d.chat)},
	}
	if after.PK != "" {
		input.ExclusiveStartKey = after.item()
	}
	var out *dynamodb.ScanOutput
	err = retry(ctx, otherAttempts, func() (err error) {
		out, err = d.client.Scan(ctx, input)
		return err
	})
	if err == nil {
		markers, err = decodeAll[header](out.Items)
	}
	if err == nil {
		err = decode(out.LastEvaluatedKey, &next)
	}
	return markers, next, err
}

// noteAllLinked writes allLinkedKey after a scan that found no old marker. It skips a table of one page, which is cheap to scan.
func (d *deletion) noteAllLinked(ctx context.Context, ended markerScan) error {
	if ended.Found || ended.After.PK == "" {
		return nil
	}
	var tx transaction
	tx.put(d.messages, newHeader(allLinkedKey, "note", ""), condition{})
	return retry(ctx, otherAttempts, func() error { return d.commit(ctx, &tx) })
}
