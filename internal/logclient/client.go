// Package logclient is how the runtime and the command line talk to a log: as
// a Kafka client, so that any cluster that speaks the protocol will do. It adds
// to franz-go what exact positions need: uncached metadata, topic ids, a
// reader that never moves its own position, and a scanner of exact ranges. Its
// calls wait out what a cluster gets over by itself, such as an election. It may
// import plugins/sdk.
package logclient

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxWireBytes bounds a request or response. It is twice Kafka's default
// request limit, so that the broker's limit is the one that users meet.
const maxWireBytes = 200 << 20

// Client is a connection to a cluster.
type Client struct {
	*kgo.Client
	Admin   *kadm.Client
	brokers []string
	links   *links

	// life ends with Close, which waits for the work in the background.
	life    context.Context
	end     context.CancelFunc
	mu      sync.Mutex
	working sync.WaitGroup
}

// Dial returns a client of the cluster that the brokers belong to, once one of
// them has answered.
func Dial(ctx context.Context, brokers []string, access Access) (*Client, error) {
	client, err := newClient(brokers, newLinks(access))
	if err != nil {
		return nil, err
	}
	if err := client.Reach(ctx); err != nil {
		client.Close()
		return nil, access.explain(brokers, err)
	}
	client.background(client.watch)
	return client, nil
}

// With returns another client of the same cluster, with options of its own.
// The two are closed separately.
func (c *Client) With(options ...kgo.Opt) (*Client, error) {
	return newClient(c.brokers, c.links, options...)
}

// Brokers returns the addresses that the client was dialled with.
func (c *Client) Brokers() []string { return c.brokers }

// Access returns what the client was dialled with.
func (c *Client) Access() Access { return c.links.access }

// Close ends the client's requests. It may be called more than once.
func (c *Client) Close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.Client.Close()
	c.working.Wait()
}

// background starts work, unless the client is closed.
func (c *Client) background(work func(life context.Context)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() == nil {
		c.working.Go(func() { work(c.life) })
	}
}

func newClient(brokers []string, links *links, options ...kgo.Opt) (*Client, error) {
	login, err := links.access.login()
	if err != nil {
		return nil, err
	}
	// The brokers that were given may all have left the cluster since.
	seeds, _ := links.sample(witnesses)
	for _, broker := range brokers {
		if !slices.Contains(seeds, broker) {
			seeds = append(seeds, broker)
		}
	}
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(seeds...),
		kgo.Dialer(links.dialer(0)),
		kgo.SASL(login...),
		kgo.ClientID("logchute"),
		kgo.DisableClientMetrics(),
		kgo.ProducerBatchCompression(codecFor(brokers)),
		kgo.BrokerMaxReadBytes(maxWireBytes),
		kgo.BrokerMaxWriteBytes(maxWireBytes),
		// The defaults take seconds to notice a new topic or leader.
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.MetadataMaxAge(5 * time.Second),
		kgo.RetryBackoffFn(pause),
		// At that pace the default would fail records because one broker is a
		// moment late to hear of a topic, and sending them again repeats others.
		kgo.UnknownTopicRetries(60),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("brokers %s: %w", strings.Join(brokers, ","), err)
	}
	c := &Client{Client: client, Admin: kadm.NewClient(client), brokers: brokers, links: links}
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

// codecFor compresses to save a network. Over loopback that would only cost CPU.
func codecFor(brokers []string) kgo.CompressionCodec {
	if slices.ContainsFunc(brokers, isRemote) {
		return kgo.SnappyCompression()
	}
	return kgo.NoCompression()
}

func isRemote(broker string) bool {
	host, _, err := net.SplitHostPort(broker)
	if err != nil {
		host = broker
	}
	return host != "localhost" && !net.ParseIP(host).IsLoopback()
}

// Explain puts a broker's own message, when it sent one, in place of the stock
// description of an error code.
func Explain(err error, message string) error {
	if code, ok := err.(*kerr.Error); ok && message != "" { //nolint:errorlint // A wrapped code is already explained.
		return explained{code, message}
	}
	return err
}

type explained struct {
	code    *kerr.Error
	message string
}

func (e explained) Error() string { return e.message + " (" + e.code.Message + ")" }
func (e explained) Unwrap() error { return e.code }
