package wire_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

// across returns a message as the other process has it.
func across[M proto.Message](t rapid.TB, message M) M {
	data, err := proto.Marshal(message)
	received := message.ProtoReflect().New().Interface().(M)
	if err = errors.Join(err, proto.Unmarshal(data, received)); err != nil {
		t.Fatal(err)
	}
	return received
}

func TestRecordsComeThroughWithNullAndEmptyKeptApart(t *testing.T) {
	field := rapid.SampledFrom([][]byte{nil, {}, []byte("a"), []byte("\xff\x00 and more")})
	record := rapid.Custom(func(t *rapid.T) sdk.Record {
		r := sdk.Record{Key: field.Draw(t, "key"), Value: field.Draw(t, "value"), Offset: sdk.Offset(rapid.Int64Min(0).Draw(t, "offset"))}
		if rapid.Bool().Draw(t, "stamped") {
			r.Timestamp = time.UnixMilli(rapid.Int64Range(-1, 1<<45).Draw(t, "millis"))
		}
		for range rapid.IntRange(0, 2).Draw(t, "headers") {
			r.Headers = append(r.Headers, sdk.Header{Key: string(field.Draw(t, "name")), Value: field.Draw(t, "header")})
		}
		return r
	})
	var packed pb.Records
	var got []sdk.Record
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(record, 1, 4).Draw(t, "records")
		wire.Pack(&packed, want)
		var err error
		if got, err = wire.Unpack(got, across(t, &packed)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v", got, err)
		}
	})
}

func TestTheCodecAndPlainProtobufReadEachOthersWrites(t *testing.T) {
	var codec wire.Codec
	rapid.Check(t, func(t *rapid.T) {
		sent := &pb.WriteRequest{Id: rapid.Uint64().Draw(t, "id"), Gap: rapid.String().Draw(t, "gap"), Records: &pb.Records{}}
		size := rapid.SampledFrom([]int{0, 1, 126, 128, 20_000}).Draw(t, "size")
		wire.Pack(sent.Records, []sdk.Record{{Value: bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, size)}})
		ours, err := codec.Marshal(sent)
		plain, plainErr := proto.Marshal(sent)
		var got [3]pb.WriteRequest
		err = errors.Join(err, plainErr,
			codec.Unmarshal(ours, &got[0]), proto.Unmarshal(ours.Materialize(), &got[1]), codec.Unmarshal(mem.BufferSlice{mem.SliceBuffer(plain)}, &got[2]))
		for i := range got {
			if err != nil || !proto.Equal(&got[i], sent) {
				t.Fatalf("reading %d gave %v, %v", i, &got[i], err)
			}
			codec.Release(&got[i])
		}
		if cut := ours.Materialize(); size > 1 && codec.Unmarshal(mem.BufferSlice{mem.SliceBuffer(cut[:size])}, &pb.WriteRequest{}) == nil {
			t.Fatal("a request that was cut short was taken")
		}
	})
}

func FuzzUnpackTakesOnlyColumnsThatAccountForAllTheData(f *testing.F) {
	for _, seed := range []*pb.Records{
		{KeySizes: []int32{-1}, ValueSizes: []int32{1}, Timestamps: []int64{0}, HeaderCounts: []uint32{1}, HeaderSizes: []int32{1, 1}, Data: []byte("abc")},
		{KeySizes: []int32{-2}, ValueSizes: []int32{9}, Timestamps: []int64{0}, Data: []byte("abc")},
		{KeySizes: []int32{0}, ValueSizes: []int32{0}, Timestamps: []int64{0}, HeaderCounts: []uint32{1 << 31}},
		{ValueSizes: []int32{1}, Data: []byte("a")},
		{Data: []byte("a")},
	} {
		data, _ := proto.Marshal(seed)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var packed, again pb.Records
		if proto.Unmarshal(data, &packed) != nil {
			return
		}
		if records, err := wire.Unpack(nil, &packed); err == nil {
			if wire.Pack(&again, records); string(again.Data) != string(packed.Data) {
				t.Errorf("the data %q became %q", packed.Data, again.Data)
			}
		}
	})
}

func TestAnErrorKeepsWhatTheRuntimeAsksOfIt(t *testing.T) {
	traits := func(err error) string {
		option, _ := errors.AsType[*sdk.OptionError](err)
		tooLarge, _ := errors.AsType[*sdk.RecordTooLargeError](err)
		return fmt.Sprint(wire.Text(err.Error()), sdk.IsPermanent(err), errors.Is(err, sdk.ErrConflict), option, tooLarge)
	}
	for _, sent := range []error{
		errors.New("bad byte \xff"),
		sdk.Permanent(io.ErrClosedPipe),
		fmt.Errorf("commit: %w", sdk.ErrConflict),
		&sdk.OptionError{Path: []string{"tables", "0"}, Err: errors.New("no such table")},
		&sdk.RecordTooLargeError{Where: "line 7", Bytes: 1 << 33},
	} {
		if got := wire.DecodeError(across(t, wire.EncodeError(sent))); traits(got) != traits(sent) {
			t.Errorf("got %s; want %s", traits(got), traits(sent))
		}
	}
}

// The protocol must grow with the SDK. A field that fails this test needs a place
// in plugin.proto, in both SDKs and in the host.
func TestTheProtocolCarriesEveryFieldOfTheSDK(t *testing.T) {
	elsewhere := map[string]bool{
		"SinkTask.Log": true, "SourceTask.Log": true, // Standard error.
		"SinkBatch.From": true, "SinkBatch.To": true, // Start and end.
		"SourceConnector.Spec": true, "SourceConnector.New": true, "SinkConnector.Spec": true, "SinkConnector.New": true,
	}
	for _, pair := range [][2]any{
		{sdk.Spec{}, &pb.Spec{}},
		{sdk.Option{}, &pb.Option{}},
		{sdk.Config{}, &pb.ConfigureRequest{}},
		{sdk.SourceConnector{}, &pb.SourceTraits{}},
		{sdk.SinkConnector{}, &pb.SinkTraits{}},
		{sdk.Split{}, &pb.Split{}},
		{sdk.SourceTask{}, &pb.OpenReaderRequest{}},
		{sdk.SourceBatch{}, &pb.ReadResponse{}},
		{sdk.SinkTask{}, &pb.OpenWriterRequest{}},
		{sdk.SinkBatch{}, &pb.WriteRequest{}},
		{sdk.Position{}, &pb.Position{}},
		{sdk.WriteResult{}, &pb.WriteResponse{}},
		{sdk.CommitResult{}, &pb.CommitResponse{}},
	} {
		ours, message := reflect.TypeOf(pair[0]), reflect.TypeOf(pair[1]).Elem()
		for field := range ours.Fields() {
			_, carried := message.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, field.Name) })
			if name := ours.Name() + "." + field.Name; !carried && !elsewhere[name] {
				t.Errorf("%s has no place in the message %s", name, message.Name())
			}
		}
	}
}
