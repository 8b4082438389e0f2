package warehouse

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kindsync/kindsync/internal/problem"
)

// A RefusedError reports rows that BigQuery would not accept. No row is ever skipped, so if retries are refused too, the run fails with
// Problem.
type RefusedError struct{ Problem *problem.Error }

func (e *RefusedError) Error() string { return e.Problem.Message }

// rowErrors has BigQuery's own messages, which may quote values.
type rowErrors []*storagepb.RowError

func (rowErrors) Error() string { return "some rows were refused" }

// refusalOf returns nil unless err says that BigQuery would not take the rows.
func refusalOf(err error, descriptor *descriptorpb.DescriptorProto, rows [][]byte) *RefusedError {
	message := "BigQuery refused a batch of rows"
	if each, ok := errors.AsType[rowErrors](err); ok {
		row := rows[min(int(each[0].GetIndex()), len(rows)-1)]
		message += fmt.Sprintf(", for %d of them. Of entity %.300s it said: %.1000s", len(each), keyIn(row, descriptor), withoutValues(each[0].GetMessage(), row))
	} else if status.Code(err) == codes.InvalidArgument {
		message += fmt.Sprintf(": %.1000s", withoutValues(status.Convert(err).Message(), rows...))
	} else {
		return nil
	}
	return &RefusedError{problem.New(problem.Permanent, message, "The table is unchanged. Exclude the property that BigQuery refused, and report this as a bug.")}
}

var (
	word = regexp.MustCompile(`[\pL\pN_]+`)
	// Messages show numbers and blobs in a different form than rows encode them, so they cannot be found by searching the rows.
	numberOrBase64 = regexp.MustCompile(`^\pN|\pN\pL|\pL{25}`)
)

// withoutValues blanks each word of a message that may be from the rows, since errors are logged and values never are.
func withoutValues(message string, rows ...[]byte) string {
	return word.ReplaceAllStringFunc(fmt.Sprintf("%.2000s", message), func(w string) string {
		// Words of one or two bytes occur in almost any row by chance, and reveal nothing.
		if numberOrBase64.MatchString(w) || len(w) > 2 && slices.ContainsFunc(rows, func(row []byte) bool { return bytes.Contains(row, []byte(w)) }) {
			return "…"
		}
		return w
	})
}

func keyIn(row []byte, descriptor *descriptorpb.DescriptorProto) []byte {
	for len(row) > 0 {
		number, _, size := protowire.ConsumeField(row)
		if size < 0 {
			break
		}
		if slices.ContainsFunc(descriptor.GetField(), func(f *descriptorpb.FieldDescriptorProto) bool {
			return f.GetNumber() == int32(number) && f.GetName() == "__key__"
		}) {
			key, _ := protowire.ConsumeBytes(row[protowire.SizeTag(number):])
			return key
		}
		row = row[size:]
	}
	return nil
}
