package rowenc_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

// FuzzAppend compares the transcoder with proto.Unmarshal. The seed, unless it
// is 0, reorders and repeats the input's fields and adds unknown ones.
func FuzzAppend(f *testing.F) {
	var sample []*pb.Entity
	for i := range 24 {
		sample = append(sample, rowcheck.Entity("K").Example(i))
		msg := must(proto.MarshalOptions{Deterministic: true}.Marshal(&pb.EntityResult{Entity: sample[i], Version: int64(i)}))
		f.Add(msg, uint64(0))
		f.Add(msg, uint64(i+1))
		f.Add(msg[:len(msg)*i/24], uint64(0))
	}
	base := infer(nil, nil, sample[:8]).Published()
	basePlan := must(rowenc.Compile(base, nil, source))

	f.Fuzz(func(t *testing.T, msg []byte, seed uint64) {
		var oracle pb.EntityResult
		if seed != 0 {
			msg = scramble(msg, oracle.ProtoReflect().Descriptor(), rand.New(rand.NewPCG(seed, 0)))
		}
		oracleErr := proto.Unmarshal(msg, &oracle)
		encoder := basePlan.NewEncoder(readTime)
		got, err := encoder.Append([]byte("kept"), msg)
		if !bytes.HasPrefix(got, []byte("kept")) || err != nil && len(got) > len("kept") {
			t.Fatalf("Append damaged dst: %q", got)
		}
		if oracleErr != nil {
			if err == nil {
				t.Fatalf("Append accepted what proto.Unmarshal refuses: %v", oracleErr)
			}
			return
		}
		facts := inspect(oracle.ProtoReflect())
		if facts.outOfBounds || len(oracle.GetEntity().GetKey().GetPath()) == 0 {
			return // Datastore cannot send it; not crashing is enough
		}
		if err != nil {
			t.Fatalf("Append refused what proto.Unmarshal reads: %v", err)
		}

		s, plan := base, basePlan
		if encoder.Profile() != nil {
			s = schema.Extend(base, encoder.Profile(), nil)
			plan = must(rowenc.Compile(s, nil, source))
		}
		got = must(plan.NewEncoder(readTime).Append(nil, msg))
		r := must(must(rowcheck.NewDecoder(s.Staging(), plan.Descriptor())).Decode(got))
		if needsColumns(r) {
			t.Fatal("new columns were needed again after Extend")
		}
		if facts.unknownType {
			return
		}
		if want := must(plan.NewEncoder(readTime).Append(nil, must(proto.Marshal(&oracle)))); !bytes.Equal(got, want) {
			t.Fatalf("the row differs from that of the same entity, plainly encoded:\n%q\n%q", got, want)
		}
		if partition := oracle.Entity.Key.PartitionId; !facts.inexact {
			oracle.Entity.Key.PartitionId = &pb.PartitionId{ProjectId: source.Project, NamespaceId: partition.GetNamespaceId()}
			pass{schema: s, rows: []row{r}}.mustHold(t, []*pb.Entity{oracle.Entity})
		}
	})
}

// oddities are the ways in which a message is not what Datastore sends.
type oddities struct {
	outOfBounds bool // a timestamp or the nesting
	unknownType bool
	inexact     bool // it has two encodings of one thing, or more precision than Datastore
}

// inspect finds m's oddities and discards its unknown fields.
func inspect(m protoreflect.Message) (found oddities) {
	var walk func(m protoreflect.Message, depth int)
	walk = func(m protoreflect.Message, depth int) {
		found.outOfBounds = found.outOfBounds || depth > 200
		switch v := m.Interface().(type) {
		case *pb.Value:
			found.unknownType = found.unknownType || v.ValueType == nil && len(m.GetUnknown()) > 0
			found.inexact = found.inexact || v.ValueType == nil || v.GetNullValue() != 0 || v.GetTimestampValue().GetNanos()%1000 != 0
		case *pb.Key_PathElement:
			found.inexact = found.inexact || v.IdType != nil && v.GetId() == 0 && v.GetName() == ""
		case interface{ IsValid() bool }:
			found.outOfBounds = found.outOfBounds || !v.IsValid()
		}
		m.SetUnknown(nil)
		m.Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
			switch {
			case field.IsMap():
				v.Map().Range(func(_ protoreflect.MapKey, v protoreflect.Value) bool {
					walk(v.Message(), depth+1)
					return true
				})
			case field.IsList():
				for i := range v.List().Len() {
					walk(v.List().Get(i).Message(), depth+1)
				}
			case field.Message() != nil:
				walk(v.Message(), depth+1)
			}
			return true
		})
	}
	walk(m, 0)
	return found
}

// fields splits msg into its fields, and what is left that does not parse.
func fields(msg []byte) (whole [][]byte, rest []byte) {
	for {
		_, _, size := protowire.ConsumeField(msg)
		if size < 0 {
			return whole, msg
		}
		whole, msg = append(whole, msg[:size]), msg[size:]
	}
}

func scramble(msg []byte, message protoreflect.MessageDescriptor, random *rand.Rand) []byte {
	whole, rest := fields(msg)
	for i, field := range whole {
		number, typ, size := protowire.ConsumeTag(field)
		if known := message.Fields().ByNumber(number); known != nil && known.Message() != nil && typ == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(field[size:])
			whole[i] = protowire.AppendBytes(slices.Clone(field[:size]), scramble(content, known.Message(), random))
		}
	}
	if len(whole) > 0 && random.IntN(20) == 0 {
		whole = append(whole, whole[random.IntN(len(whole))])
	}
	if len(whole) > 0 && random.IntN(8) == 0 {
		whole = append(whole, [][]byte{{0xf8, 0x07, 0x01}, {0x0d, 1, 2, 3, 4}, {0xfb, 0x07, 0x08, 0x01, 0xfc, 0x07}}[random.IntN(3)])
	}
	random.Shuffle(len(whole), func(i, j int) { whole[i], whole[j] = whole[j], whole[i] })
	return slices.Concat(append(whole, rest)...)
}
