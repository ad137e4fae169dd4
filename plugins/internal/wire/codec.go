package wire

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/logchute/logchute/plugins/internal/pb"
)

// The numbers of `records` in a WriteRequest, and of `data` in that.
const (
	recordsField = 5
	dataField    = 7
)

// Codec is protobuf, but for sparing a Write's data two copies and an allocation.
//
// Protobuf merges the occurrences of a field that is a message. So the data can
// go first, as a `records` with nothing else in it, and any decoder still sees
// the same request.
type Codec struct{ spare sync.Pool }

// Name is that of gRPC's usual codec.
func (*Codec) Name() string { return "proto" }

// Marshal refers to a Write's data, which must not change until the reply comes.
func (*Codec) Marshal(v any) (mem.BufferSlice, error) {
	var front mem.BufferSlice
	if request, ok := v.(*pb.WriteRequest); ok && len(request.GetRecords().GetData()) > 0 {
		data := request.Records.Data
		front = mem.BufferSlice{mem.SliceBuffer(dataHeader(len(data))), mem.SliceBuffer(data)}
		request.Records.Data = nil
		defer func() { request.Records.Data = data }()
	}
	message, ok := v.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is no protobuf message", v)
	}
	rest, err := proto.Marshal(message)
	return append(front, mem.SliceBuffer(rest)), err
}

func dataHeader(size int) []byte {
	header := protowire.AppendTag(nil, recordsField, protowire.BytesType)
	header = protowire.AppendVarint(header, uint64(protowire.SizeTag(dataField)+protowire.SizeBytes(size)))
	header = protowire.AppendTag(header, dataField, protowire.BytesType)
	return protowire.AppendVarint(header, uint64(size))
}

// Unmarshal puts a Write's data in memory that [Codec.Release] takes back.
func (c *Codec) Unmarshal(encoded mem.BufferSlice, v any) error {
	message, ok := v.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is no protobuf message", v)
	}
	request, isWrite := v.(*pb.WriteRequest)
	if !isWrite {
		return unmarshal(encoded, message)
	}
	reader := encoded.Reader()
	defer reader.Close()
	var header [4]uint64
	for i := range header {
		header[i], _ = binary.ReadUvarint(reader) // What is cut short fails the test below.
	}
	size := int(min(header[3], uint64(reader.Remaining())))
	if header != [4]uint64{
		protowire.EncodeTag(recordsField, protowire.BytesType), uint64(protowire.SizeTag(dataField) + protowire.SizeBytes(size)),
		protowire.EncodeTag(dataField, protowire.BytesType), uint64(size),
	} {
		return unmarshal(encoded, message)
	}
	var data []byte
	if spare, ok := c.spare.Get().(*[]byte); ok {
		data = *spare
	}
	data = slices.Grow(data[:0], size)[:size]
	rest := make([]byte, reader.Remaining()-size)
	_, _ = io.ReadFull(reader, data) // Both are known to be there.
	_, _ = io.ReadFull(reader, rest)
	request.Records = &pb.Records{Data: data}
	return proto.UnmarshalOptions{Merge: true}.Unmarshal(rest, request)
}

func unmarshal(encoded mem.BufferSlice, message proto.Message) error {
	whole := encoded.MaterializeToBuffer(mem.DefaultBufferPool())
	defer whole.Free()
	return proto.Unmarshal(whole.ReadOnlyData(), message)
}

// Release takes back the memory of a request that has been answered.
func (c *Codec) Release(request *pb.WriteRequest) {
	if data := request.GetRecords().GetData(); data != nil {
		c.spare.Put(&data)
	}
}
