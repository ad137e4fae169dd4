package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/settings"
)

// decoder returns a server that can admit and decode requests, but not answer them.
func decoder() *Server {
	s := &Server{}
	s.apis = s.index(&settings.Broker{MaxRequestBytes: 100 << 20})
	return s
}

func (s *Server) readFrame(data []byte) (frame, error) {
	r := bufio.NewReader(bytes.NewReader(data))
	f, err := s.readPrefix(r)
	if err == nil {
		err = f.readData(r, nil)
	}
	return f, err
}

func encode(req kmsg.Request) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, req, 7)
}

func TestAClaimedLengthAllocatesLittle(t *testing.T) {
	const arrived = 100 << 10
	claim := append([]byte{0x05, 0, 0, 0, 0, 0, 0, 9}, make([]byte, arrived)...)
	f, err := decoder().readFrame(claim)
	if !errors.Is(err, io.ErrUnexpectedEOF) || cap(f.data) > 5*arrived {
		t.Fatalf("%d bytes arrived and %d were allocated: %v", arrived, cap(f.data), err)
	}
}

// decodedRatio is the most memory that a byte of a request takes once decoded.
const decodedRatio = 200

// FuzzDecodeRequest checks that no input panics or takes memory out of proportion,
// and that the decoder for produce requests agrees with kmsg's on all that it accepts.
func FuzzDecodeRequest(f *testing.F) {
	s := decoder()
	for key, a := range s.apis {
		for version := a.minVersion; version <= a.maxVersion; version++ {
			req := key.Request()
			if produce, ok := req.(*kmsg.ProduceRequest); ok {
				topic := kmsg.ProduceRequestTopic{Topic: "t", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: []byte("abc")}, {Partition: 1}}}
				topic.UnknownTags.Set(3, []byte("tag"))
				produce.TransactionID, produce.Topics = new("txn"), []kmsg.ProduceRequestTopic{topic, {Topic: "u"}}
			}
			req.SetVersion(version)
			f.Add(encode(req))
			populate(reflect.ValueOf(req).Elem())
			f.Add(encode(req))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		var req request
		runtime.ReadMemStats(&before)
		frame, readErr := s.readFrame(data)
		err := readErr
		if err == nil {
			req, err = frame.decode()
		}
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; took > uint64(8*firstRead+decodedRatio*len(data)) {
			t.Fatalf("%d bytes took %d of memory", len(data), took)
		}
		if readErr == nil && err != nil && !errors.Is(err, errProtocol) {
			t.Fatalf("an error that would not be logged: %v", err)
		}
		ours, ok := req.body.(*kmsg.ProduceRequest)
		if err != nil || !ok {
			return
		}
		theirs := &kmsg.ProduceRequest{Version: ours.Version}
		_, body := frame.header(theirs)
		if err := theirs.ReadFrom(body.Src); err != nil {
			t.Fatalf("kmsg refuses what was accepted: %v", err)
		}
		if a, b := contents(ours), contents(theirs); !reflect.DeepEqual(a, b) {
			t.Fatalf("decoded %v, but kmsg %v", a, b)
		}
	})
}

// contents is a produce request without its unknown tags.
func contents(req *kmsg.ProduceRequest) []any {
	out := []any{req.TransactionID, req.Acks, req.TimeoutMillis}
	for _, t := range req.Topics {
		out = append(out, t.Topic)
		for _, p := range t.Partitions {
			out = append(out, p.Partition, string(p.Records))
		}
	}
	return out
}

// populate gives every empty list an item, so that a seed reaches all of a request's fields.
func populate(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				populate(value)
			}
		}
	case v.Kind() == reflect.Slice && v.Len() == 0:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		populate(v.Index(0))
	}
}

// A count is what can ask for much memory in few bytes, and a fuzzer is slow to
// find each one. This puts a large count at every place in every request.
func TestNoCountTakesMemoryOutOfProportion(t *testing.T) {
	const padding = 4000
	counts := [][]byte{binary.AppendUvarint(nil, padding/2), binary.BigEndian.AppendUint32(nil, padding/2), {0x7f, 0xff, 0xff, 0xff}, {0xff, 0xff, 0xff, 0xff, 0x07}}
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	for key, a := range decoder().apis {
		req := key.Request()
		populate(reflect.ValueOf(req).Elem())
		for _, version := range []int16{a.minVersion, a.maxVersion} {
			req.SetVersion(version)
			whole := encode(req)[prefixSize:]
			for pos := range whole {
				for _, count := range counts {
					f := frame{api: a, version: version, data: slices.Concat(whole[:pos], count, bytes.Repeat([]byte{1}, padding))}
					metrics.Read(allocated)
					before := allocated[0].Value.Uint64()
					_, _ = f.decode()
					metrics.Read(allocated)
					if took := allocated[0].Value.Uint64() - before; took > uint64(decodedRatio*len(f.data)) {
						t.Errorf("%s version %d, with %x at %d: %d bytes took %d", key.Name(), version, count, pos, len(f.data), took)
					}
				}
			}
		}
	}
}
