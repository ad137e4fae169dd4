package e2e

import (
	"bufio"
	"bytes"
	"context"
	endian "encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// Each client of the crowd produces to one partition, and consumes all that it and
// its neighbours there produce. One batch from each is large: at full size those
// add up to more than the broker may hold.
const (
	crowdTopic      = "crowd"
	crowdNeighbours = 5
	crowdBatches    = 10
	crowdPerBatch   = 10
	crowdLargeBatch = 3
)

func TestACrowdProducesAndConsumesAtOnceInUnderAGibibyte(t *testing.T) {
	clients := scale(200, 5000)
	// On a loaded machine one process that plays every client is slower than any of them.
	broker := newProject(t, "").start("broker", "--config", "socket.transfer.timeout.ms=1800000")
	address := broker.brokerAddress()
	admin, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.RequestTimeoutOverhead(3*time.Minute))
	check(t, err)
	defer admin.Close()
	_, err = kadm.NewClient(admin).CreateTopic(t.Context(), int32(clients/crowdNeighbours), 1, nil, crowdTopic)
	check(t, err)

	// No client retries, and none starts until all are being served.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Minute)
	defer cancel()
	g, ctx := errgroup.WithContext(ctx)
	var served sync.WaitGroup
	served.Add(1)
	for id := range clients {
		c, err := joinCrowd(ctx, address, id)
		if err != nil {
			g.Go(func() error { return err })
			break
		}
		g.Go(func() error { served.Wait(); return c.produce() })
		g.Go(func() error { served.Wait(); return c.consume() })
	}
	served.Done()
	check(t, g.Wait())

	peak := peakMemory(broker)
	broker.signal(syscall.SIGTERM)
	if code := broker.exitCode(); code != 0 {
		t.Fatalf("exit code %d", code)
	}
	peak = max(peak, peakMemory(broker))
	t.Logf("%d clients on %d connections: the broker's peak was %d MiB", clients, 2*clients, peak>>20)
	if peak == 0 || peak >= 1<<30 {
		t.Error("that is not under 1 GiB")
	}
}

// crowdClient has a connection for each direction, as usual clients do. It is not
// one of them because they open two more, which one process cannot for so many.
type crowdClient struct {
	id        int
	partition int32
	producer  int64
	out, in   *plainConn
}

func joinCrowd(ctx context.Context, address string, id int) (c *crowdClient, err error) {
	c = &crowdClient{id: id, partition: int32(id / crowdNeighbours)}
	if c.out, err = dialPlain(ctx, address); err != nil {
		return nil, err
	}
	if c.in, err = dialPlain(ctx, address); err != nil {
		return nil, err
	}
	var assigned kmsg.InitProducerIDResponse
	err = errors.Join(c.out.call(&kmsg.InitProducerIDRequest{}, &assigned), c.in.call(&kmsg.ApiVersionsRequest{}, &kmsg.ApiVersionsResponse{}))
	c.producer = assigned.ProducerID
	return c, errors.Join(err, kerr.ErrorForCode(assigned.ErrorCode))
}

func crowdValue(client, sequence int) []byte {
	repeats := 10
	if sequence/crowdPerBatch == crowdLargeBatch {
		repeats = 2200
	}
	return bytes.Repeat(fmt.Appendf(nil, "%05d:%04d", client, sequence), repeats)
}

func (c *crowdClient) batch(number int) []byte {
	b := kmsg.RecordBatch{
		Magic: 2, ProducerID: c.producer, FirstSequence: int32(number * crowdPerBatch),
		NumRecords: crowdPerBatch, LastOffsetDelta: crowdPerBatch - 1,
	}
	for i := range crowdPerBatch {
		r := kmsg.Record{OffsetDelta: int32(i), Key: []byte(strconv.Itoa(c.id)), Value: crowdValue(c.id, number*crowdPerBatch+i)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	data := b.AppendTo(nil)
	endian.BigEndian.PutUint32(data[8:], uint32(len(data)-12))
	endian.BigEndian.PutUint32(data[17:], crc32.Checksum(data[21:], crc32.MakeTable(crc32.Castagnoli)))
	return data
}

func (c *crowdClient) produce() error {
	for number := range crowdBatches {
		var resp kmsg.ProduceResponse
		err := c.out.call(&kmsg.ProduceRequest{Version: 8, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{
			Topic: crowdTopic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: c.partition, Records: c.batch(number)}},
		}}}, &resp)
		if err == nil {
			err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
		}
		if err != nil {
			return fmt.Errorf("client %d, batch %d: %w", c.id, number, err)
		}
	}
	return nil
}

func (c *crowdClient) consume() error {
	const each = crowdBatches * crowdPerBatch
	sequences := map[int]int{}
	for offset := int64(0); offset < crowdNeighbours*each; {
		records, err := c.fetch(offset)
		if err != nil {
			return fmt.Errorf("client %d, offset %d: %w", c.id, offset, err)
		}
		for _, r := range records {
			from, err := strconv.Atoi(string(r.Key))
			due := sequences[from]
			if err != nil || r.Offset != offset || from/crowdNeighbours != int(c.partition) || due == each || !bytes.Equal(r.Value, crowdValue(from, due)) {
				return fmt.Errorf("client %d, offset %d: got %.20q at %d, not record %d of client %s", c.id, offset, r.Value, r.Offset, due, r.Key)
			}
			sequences[from]++
			offset++
		}
	}
	return nil
}

func (c *crowdClient) fetch(offset int64) ([]*kgo.Record, error) {
	req, asked := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	asked.Partition, asked.FetchOffset, asked.PartitionMaxBytes = c.partition, offset, 256<<10
	req.Version, req.MinBytes, req.MaxWaitMillis = 11, 1, 5000
	req.Topics = []kmsg.FetchRequestTopic{{Topic: crowdTopic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	var resp kmsg.FetchResponse
	if err := c.in.call(req, &resp); err != nil {
		return nil, err
	}
	got, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset}, &resp.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	return got.Records, got.Err
}

// plainConn makes one call at a time, in versions that have no tags, until its context ends.
type plainConn struct {
	net.Conn
	r *bufio.Reader
}

func dialPlain(ctx context.Context, address string) (*plainConn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	return &plainConn{conn, bufio.NewReader(conn)}, nil
}

func (c *plainConn) call(req kmsg.Request, resp kmsg.Response) error {
	if _, err := c.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 0)); err != nil {
		return err
	}
	var head [8]byte
	if _, err := io.ReadFull(c.r, head[:]); err != nil {
		return err
	}
	body := make([]byte, endian.BigEndian.Uint32(head[:])-4)
	if _, err := io.ReadFull(c.r, body); err != nil {
		return err
	}
	resp.SetVersion(req.GetVersion())
	return resp.ReadFrom(body)
}
