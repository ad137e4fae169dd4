package broker

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// repeater starts a broker with the topic t, and returns a function that prepares
// a request to be sent over and over, with no allocation on the client's side.
func repeater(t testing.TB, cfg Config) func(kmsg.Request) func() {
	ok := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	cfg.DataDir, cfg.Listen, cfg.Logger = t.TempDir(), "127.0.0.1:0", slog.New(slog.DiscardHandler)
	b, err := Start(t.Context(), cfg)
	ok(err)
	t.Cleanup(func() { ok(b.Close()) })
	conn, err := net.Dial("tcp", b.Addr())
	ok(err)
	t.Cleanup(func() { conn.Close() })

	buf := make([]byte, 2<<20)
	prepare := func(req kmsg.Request) func() {
		encoded := encodeRequest(req, 0)
		call := func() []byte {
			_, err := conn.Write(encoded)
			ok(err)
			n, err := io.ReadAtLeast(conn, buf, 4)
			ok(err)
			whole := buf[:4+binary.BigEndian.Uint32(buf)]
			_, err = io.ReadFull(conn, whole[n:])
			ok(err)
			return whole
		}
		resp := req.ResponseKind()
		ok(resp.ReadFrom(call()[9:]))
		ok(errors.Join(errorCodes(reflect.ValueOf(resp))...))
		return func() { call() }
	}
	prepare(&kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}}})
	return prepare
}

func produceMany(records, size int) *kmsg.ProduceRequest {
	return produceRequest("t", -1, batchOf(nil, slices.Repeat([]string{strings.Repeat("v", size)}, records)...))
}

func TestARequestAllocatesAFewTimesWhateverItsRecords(t *testing.T) {
	prepare := repeater(t, Config{NoFsync: true})
	for _, records := range []int{1, 1000} {
		produce, fetch := prepare(produceMany(records, 100)), prepare(fetchRequest("t", 0, 0))
		if n := testing.AllocsPerRun(200, produce); n > 16 {
			t.Errorf("producing %d records allocates %v times", records, n)
		}
		if n := testing.AllocsPerRun(200, fetch); n > 24 {
			t.Errorf("fetching allocates %v times", n)
		}
	}
}

func BenchmarkProduce(b *testing.B) {
	for _, fsync := range []bool{false, true} {
		for _, size := range []int{100, 1000} {
			b.Run(fmt.Sprintf("fsync=%v/%dB", fsync, size), func(b *testing.B) {
				const batchBytes = 16_000 // as Java's producer makes them
				produce := repeater(b, Config{NoFsync: !fsync})(produceMany(batchBytes/size, size))
				b.SetBytes(batchBytes)
				b.ReportAllocs()
				for b.Loop() {
					produce()
				}
			})
		}
	}
}

func BenchmarkFetch(b *testing.B) {
	for _, records := range []int{1, 1000} {
		b.Run(fmt.Sprint(records, "KB"), func(b *testing.B) {
			prepare := repeater(b, Config{NoFsync: true})
			prepare(produceMany(records, 1000))
			fetch := prepare(fetchRequest("t", 0, 0))
			b.SetBytes(int64(records) * 1000)
			b.ReportAllocs()
			for b.Loop() {
				fetch()
			}
		})
	}
}
