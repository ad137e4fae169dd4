package logclient

import (
	"fmt"
	"net"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/goleak"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fake is three brokers that fail to order, with a topic t that node 0 leads.
type fake struct {
	*kfake.Cluster
	t      *testing.T
	nodes  []*node
	client *Client
}

var only = sdk.Partition{Topic: "t"}

func newFake(t *testing.T, config map[string]string) *fake {
	t.Parallel()
	f := &fake{t: t}
	var err error
	f.Cluster, err = kfake.NewCluster(kfake.NumBrokers(3), kfake.ListenFn(func(network, _ string) (net.Listener, error) {
		listener, err := net.Listen(network, "127.0.0.1:0")
		f.nodes = append(f.nodes, &node{Listener: listener})
		return f.nodes[len(f.nodes)-1], err
	}))
	check(t, err)
	t.Cleanup(func() {
		f.Close()
		for _, n := range f.nodes {
			n.Listener.Close()
		}
	})
	check(t, f.CreateTopic("t", 1, config))
	check(t, f.MoveTopicPartition("t", 0, 0))
	f.client = f.dial(f.ListenAddrs()...)
	return f
}

func (f *fake) dial(brokers ...string) *Client {
	client, err := Dial(f.t.Context(), brokers, Access{})
	check(f.t, err)
	f.t.Cleanup(client.Close)
	return client
}

func (f *fake) producer() *Producer {
	producer, err := f.client.Producer(f.t.Context(), "t")
	check(f.t, err)
	f.t.Cleanup(producer.Close)
	return producer
}

// produce writes the records [from, to), each with its number as key and value.
func produce(t *testing.T, producer *Producer, from, to int) error {
	var records []*kgo.Record
	for i := from; i < to; i++ {
		records = append(records, kgo.KeyStringRecord(fmt.Sprint(i), fmt.Sprint(i)))
	}
	return producer.ProduceSync(t.Context(), records...).FirstErr()
}

func (f *fake) snapshot() Snapshot {
	f.t.Helper()
	snapshot, err := f.client.Snapshot(f.t.Context(), "t")
	check(f.t, err)
	return snapshot
}

// inOrder returns a handler that counts records, and refuses one out of its place.
func inOrder(count *int) func(sdk.SinkBatch) error {
	return func(batch sdk.SinkBatch) error {
		for _, record := range batch.Records {
			if string(record.Value) != fmt.Sprint(*count) {
				return fmt.Errorf("record %d is %s", *count, record.Value)
			}
			*count++
		}
		return nil
	}
}

// node is a broker's port. Once frozen, it still takes connections and answers none.
// Once killed, it refuses them.
type node struct {
	net.Listener
	frozen, killed atomic.Bool
}

func (n *node) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	return nodeConn{conn, n}, err
}

func (n *node) Close() error {
	if n.frozen.Load() {
		return nil
	}
	return n.Listener.Close()
}

func (n *node) freeze() { n.frozen.Store(true) }

func (n *node) kill() {
	n.killed.Store(true)
	n.Listener.Close()
}

type nodeConn struct {
	net.Conn
	node *node
}

func (c nodeConn) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if c.node.killed.Load() {
			c.Close()
			return 0, net.ErrClosed
		}
		if err != nil || !c.node.frozen.Load() {
			return n, err
		}
	}
}
