package broker

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// served returns a connection that has had an answer.
func (r *rig) served() *wire {
	r.t.Helper()
	w := r.dial()
	w.ping()
	return w
}

func (w *wire) ping() {
	w.r.t.Helper()
	w.send(&kmsg.MetadataRequest{})
	w.receive(&kmsg.MetadataRequest{})
}

func (w *wire) write(data []byte) {
	w.r.t.Helper()
	_, err := w.Write(data)
	w.r.ok(err)
}

func (r *rig) refused(cause string, times int64) {
	r.t.Helper()
	r.eventually("there are refusals for "+cause, func() bool { return r.Stats().Refusals[cause] >= times })
	r.equal("refusals for "+cause, r.Stats().Refusals[cause], times)
}

func produceOf(size int) *kmsg.ProduceRequest {
	return produceRequest("t", -1, batchOf(nil, strings.Repeat("v", size)))
}

func TestConnectionsOverTheLimitAreClosedUntilOneLeaves(t *testing.T) {
	for setting, cause := range map[string]string{"max.connections": "connections", "max.connections.per.ip": "connections_per_ip"} {
		r := newRig(t, setting+"=2")
		stays, leaves := r.served(), r.served()
		for range 30 {
			r.dial().closedByBroker()
		}
		r.refused(cause, 30)
		r.equal("lines logged", strings.Count(r.logs.String(), "2 connections already; close some, or raise "+setting), 20)
		r.equal("connections", r.Stats().Connections, 2)

		r.ok(leaves.Close())
		r.eventually("there is room", func() bool { return r.Stats().Connections == 1 })
		r.served()
		stays.ping()
	}
}

func TestARequestOverTheLimitIsRefusedByItsLengthAlone(t *testing.T) {
	r := newRig(t, "socket.request.max.bytes=2000")
	r.createTopic("t", 1)
	w := r.dial()
	w.write(encodeRequest(produceOf(2000), 0)[:8])
	w.closedByBroker()
	r.refused("request_size", 1)
	r.logged("raise socket.request.max.bytes")
	r.code("a smaller one", producedTo(r.call(produceOf(1800))).ErrorCode, nil)
}

func TestABatchThatExpandsTooFarIsRefusedAndItsConnectionGoesOn(t *testing.T) {
	r := newRig(t, "message.max.decompressed.bytes=9000000")
	r.createTopic("t", 1)
	w := r.dial()
	expanding := func(size int) kmsg.ProduceResponseTopicPartition {
		b := batch.Builder{Codec: batch.Zstd}
		b.Add(0, nil, make([]byte, size))
		req := produceRequest("t", -1, b.Build())
		w.send(req)
		return producedTo(w.receive(req))
	}
	refused := expanding(9_000_000)
	r.code("produce", refused.ErrorCode, kerr.MessageTooLarge)
	r.equal("message", *refused.ErrorMessage, "partition t-0: record batch too large: it decompresses to more than 9000000 bytes; send smaller batches")
	r.refused("decompressed_size", 1)
	r.equal("offset of a smaller one", expanding(8_900_000).BaseOffset, 0)
}

func TestAClientThatIsSlowToSendIsClosed(t *testing.T) {
	r := newRig(t, "socket.transfer.timeout.ms=1000")
	request := encodeRequest(produceOf(900_000), 0)
	inPrefix, inBody, trickling := r.served(), r.served(), r.served()
	inPrefix.write(request[:3])
	inBody.write(request[:10_000])
	r.eventually("a byte at a time is refused", func() bool {
		_, err := trickling.Write(request[:1])
		request = request[1:]
		return err != nil
	})
	inPrefix.closedByBroker()
	inBody.closedByBroker()
	r.refused("slow_request", 3)
	r.logged("its request did not arrive within 1s")
}

func TestAClientThatIsSlowToReadIsClosed(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.write("t", strings.Repeat("v", 1_000_000))
	r.cfg.Settings["socket.transfer.timeout.ms"] = "500"
	r.restart()

	const responses = 40 // more than sockets hold
	w := r.dial()
	w.write([]byte(strings.Repeat(string(encodeRequest(fetchRequest("t", 0, 0), 0)), responses)))
	r.refused("slow_response", 1)
	r.logged("it did not read a response within 500ms")
	if got, _ := io.Copy(io.Discard, w); got >= responses*1_000_000 {
		t.Fatalf("all %d bytes arrived", got)
	}
}

func TestAnIdleClientIsClosedButNotOneThatAwaitsAnAnswer(t *testing.T) {
	r := newRig(t, "connections.max.idle.ms=200")
	r.createTopic("t", 1)
	// Each is cut short at the limit, and together they last well beyond it.
	w, req := r.dial(), fetchRequest("t", 0, time.Hour)
	var polls []byte
	for i := range int32(3) {
		polls = append(polls, encodeRequest(req, i)...)
	}
	w.write(polls)
	for range 3 {
		r.code("fetch", fetchedFrom(w.receive(req)).ErrorCode, nil)
	}
	w.closedByBroker()
	r.eventually("it is counted", func() bool { return r.Stats().Refusals["idle"] > 0 })
}

// hog takes all the memory that usual produce requests share, with one that it leaves unfinished.
func (r *rig) hog() (w *wire, finish func()) {
	r.t.Helper()
	req := produceOf(300_000)
	request := encodeRequest(req, 0)
	w = r.dial()
	w.write(request[:10_000])
	r.eventually("it has its memory", func() bool { return goroutinesIn("kafka.(*conn).produce") == 1 })
	return w, func() {
		w.write(request[10_000:])
		r.equal("its offset", producedTo(w.receive(req)).BaseOffset, 1)
	}
}

func TestRequestsWaitForMemoryAndSmallOnesPassThem(t *testing.T) {
	r := newRig(t, "queued.max.request.bytes=1048576", "socket.transfer.timeout.ms=3600000")
	r.createTopic("t", 1)
	r.dial().write(encodeRequest(produceOf(300_000), 0)[:100]) // A claim takes none.
	_, finish := r.hog()
	waiter, req := r.dial(), produceOf(10_000)
	waiter.send(req)
	r.eventually("the next waits", func() bool { return goroutinesIn("kafka.(*memory).take") == 1 })

	r.equal("a small one's offset", producedTo(r.call(produceOf(100))).BaseOffset, 0)
	finish()
	r.equal("the waiter's offset", producedTo(waiter.receive(req)).BaseOffset, 2)
}

func TestAStalledRequestGivesUpMemoryThatOthersWaitFor(t *testing.T) {
	r := newRig(t, "queued.max.request.bytes=1048576", "socket.transfer.timeout.ms=24000")
	r.createTopic("t", 1)
	stalled, _ := r.hog()
	r.code("produce", producedTo(r.call(produceOf(10_000))).ErrorCode, nil)
	stalled.closedByBroker()
	r.refused("slow_request", 1)
	r.logged("stopped arriving for 2s while others waited for memory")
}

func TestARequestThatFindsNoMemoryIsRefused(t *testing.T) {
	r := newRig(t, "queued.max.request.bytes=1048576", "socket.transfer.timeout.ms=3000")
	r.createTopic("t", 1)
	wide := func(partitions int) *kmsg.FetchRequest {
		req := fetchRequest("t", 0, 0)
		req.Topics[0].Partitions = slices.Repeat(req.Topics[0].Partitions, partitions)
		return req
	}
	parked := r.park(wide(10_000))
	w := r.dial()
	w.send(wide(200))
	w.closedByBroker()
	r.refused("request_memory", 1)
	r.logged("raise queued.max.request.bytes")

	r.ok(parked.Close())
	r.code("once it is free", fetchedFrom(r.call(wide(200))).ErrorCode, nil)
}
