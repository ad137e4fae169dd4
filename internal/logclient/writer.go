package logclient

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// Writer is an idempotent producer for callers that have many records at a time, and
// wait for them together. A [Producer] tracks each record by itself, which for small
// ones costs more than the broker spends on them. A writer only notes where they are,
// and encodes them straight into its requests.
//
// It serves one goroutine, and after an error is good only for Abort and Close.
type Writer struct {
	client *Client
	identity
	// transaction is nil for a writer that uses none.
	transaction *transaction
	compressor  kgo.Compressor // nil for none

	outlets map[string]*Outlet
	// busy has the queues with records that the log has yet to acknowledge.
	busy []*queue
}

// identity is what a broker knows a producer by. A cluster that does without
// idempotence gives it a negative id.
type identity struct {
	id    int64
	epoch int16
}

// Writer returns a writer that uses no transactions.
func (c *Client) Writer(ctx context.Context) (*Writer, error) {
	w, err := c.newWriter(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("get a producer id: %w", err)
	}
	return w, nil
}

func (c *Client) newWriter(ctx context.Context, t *transaction, options ...kgo.Opt) (w *Writer, err error) {
	// A request's version says which protocol of transactions it follows.
	versions := kversion.Stable()
	if t != nil && t.bumps {
		versions.SetMaxKeyVersion(int16(kmsg.Produce), 12) // Later ones name topics by id.
	} else {
		versions.SetMaxKeyVersion(int16(kmsg.Produce), 11)
		versions.SetMaxKeyVersion(int16(kmsg.EndTxn), 4)
	}
	w = &Writer{transaction: t, outlets: map[string]*Outlet{}}
	if w.compressor, err = kgo.DefaultCompressor(codecFor(c.brokers)); err != nil {
		return nil, err
	}
	if w.client, err = c.With(append(options, kgo.MaxVersions(versions))...); err != nil {
		return nil, err
	}
	if err := c.Patiently(ctx, func() (err error) {
		w.id, w.epoch, err = w.client.ProducerID(ctx)
		return err
	}); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close lets go of the connections, and sends nothing more.
func (w *Writer) Close() { w.client.Close() }

// Outlet returns the writer's way into a topic.
func (w *Writer) Outlet(ctx context.Context, topic string) (*Outlet, error) {
	if o := w.outlets[topic]; o != nil {
		return o, nil
	}
	limits, batchBytes, err := w.client.producerLimits(ctx, topic)
	if err != nil {
		return nil, err
	}
	o := newOutlet(w, topic, int(batchBytes), limits.compacted)
	if err := w.client.Patiently(ctx, func() error { return o.look(ctx) }); err != nil {
		return nil, err
	}
	w.outlets[topic] = o
	return o, nil
}
