package warehouse

import (
	"bytes"
	"testing"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"pgregory.net/rapid"
)

func TestAppendRequestDecodesAsTheLibrarysMessage(t *testing.T) {
	sizes := rapid.SliceOf(rapid.SampledFrom([]int{0, 1, 127, 128, largeRowBytes - 1, largeRowBytes, 1 << 14, 1 << 17}))
	schemas := rapid.SampledFrom([]*storagepb.ProtoSchema{nil, {ProtoDescriptor: &descriptorpb.DescriptorProto{Name: new("Row")}}})
	rapid.Check(t, func(t *rapid.T) {
		schema, rows := schemas.Draw(t, "schema"), [][]byte{}
		for i, size := range sizes.Draw(t, "sizes") {
			rows = append(rows, bytes.Repeat([]byte{byte(i)}, size))
		}
		request, err := newAppendRequest("a stream", schema, rows)
		if err != nil {
			t.Fatal(err)
		}
		defer request.recycle()
		want := &storagepb.AppendRowsRequest{WriteStream: "a stream", Rows: &storagepb.AppendRowsRequest_ProtoRows{
			ProtoRows: &storagepb.AppendRowsRequest_ProtoData{WriterSchema: schema, Rows: &storagepb.ProtoRows{SerializedRows: rows}},
		}}
		got := new(storagepb.AppendRowsRequest)
		if err := proto.Unmarshal(request.pieces.Materialize(), got); err != nil || !proto.Equal(got, want) {
			t.Fatalf("the request differs from the library's; decoding gave the error %v", err)
		}
	})
}
