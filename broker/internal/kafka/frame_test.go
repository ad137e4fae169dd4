package kafka

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"reflect"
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

// FuzzDecodeRequest checks that no input panics, and that the decoder for
// produce requests agrees with kmsg's on all that it accepts.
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
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := s.readFrame(data)
		if err != nil {
			return
		}
		req, err := frame.decode()
		if err != nil && !errors.Is(err, errProtocol) {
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
