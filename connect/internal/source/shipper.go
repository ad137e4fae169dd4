package source

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

const maxShipments = 256

// shipper takes batches to the log. Readers call ship and go on reading, while
// settle follows in the same order: it waits for the records to be durable,
// stores their positions, and only then acknowledges them to the reader.
type shipper struct {
	cfg       Config
	producer  *logclient.Producer
	letters   *dead.Letters
	positions *positions
	splits    *splits
	backoff   *retry.Backoff

	room  *semaphore.Weighted
	queue chan *shipment
	slabs sync.Pool // of *slab
	// failed is closed when settle has given up. From then on the shipments that
	// end a reading collect in unsettled, for abandon.
	failed    chan struct{}
	mu        sync.Mutex
	unsettled []*shipment
}

// shipment is a batch on its way, or else the end of a reading.
type shipment struct {
	*reading
	last     bool
	position []byte
	progress int64
	weight   int64
	slab     *slab
	receipt  *receipt
}

func newShipper(cfg Config, producer *logclient.Producer, letters *dead.Letters, positions *positions, splits *splits, backoff *retry.Backoff) *shipper {
	return &shipper{
		cfg: cfg, producer: producer, letters: letters, positions: positions, splits: splits, backoff: backoff,
		room:   semaphore.NewWeighted(cfg.InFlightBytes),
		queue:  make(chan *shipment, maxShipments),
		slabs:  sync.Pool{New: func() any { return new(slab) }},
		failed: make(chan struct{}),
	}
}

// end has a reader closed once its batches have settled.
func (s *shipper) end(r *reading) {
	last := &shipment{reading: r, last: true}
	select {
	case s.queue <- last:
	case <-s.failed:
		s.setAside(last)
	}
}

// finish lets settle return. It is called when every reading has ended.
func (s *shipper) finish() { close(s.queue) }

func (s *shipper) setAside(shipments ...*shipment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsettled = append(s.unsettled, shipments...)
}

// abandon closes the readers that a failed settle left open.
func (s *shipper) abandon() {
	s.producer.Close() // It may still hold their memory.
	for left := range s.queue {
		s.setAside(left)
	}
	for _, left := range s.unsettled {
		if left.last {
			left.err = context.Canceled
			s.close(left.reading)
		}
	}
}

// settle works through the queue, taking all that is waiting at once so that
// one write of positions serves many batches.
func (s *shipper) settle(ctx context.Context) error {
	for first := range s.queue {
		round := []*shipment{first}
		for range len(s.queue) {
			round = append(round, <-s.queue)
		}
		durable, err := s.awaitRecords(ctx, round)
		if storeErr := s.storePositions(ctx, round[:durable]); storeErr != nil {
			durable, err = 0, errors.Join(err, storeErr)
		}
		s.acknowledge(ctx, round[:durable])
		if err != nil {
			s.setAside(round[durable:]...)
			close(s.failed)
			return err
		}
		s.backoff.Succeeded()
	}
	return nil
}

// awaitRecords returns how many of the first shipments are durable.
func (s *shipper) awaitRecords(ctx context.Context, round []*shipment) (int, error) {
	for i, shipment := range round {
		if shipment.last {
			continue
		}
		if err := shipment.receipt.await(ctx, s.cfg); err != nil {
			// The log would refuse it again, and each try would repeat its neighbours.
			if errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.InvalidTimestamp) {
				err = sdk.Permanent(err)
			}
			return i, fmt.Errorf("write to topic %s: %w", s.cfg.Topic, err)
		}
	}
	return len(round), nil
}

func (s *shipper) storePositions(ctx context.Context, round []*shipment) error {
	latest := map[string][]byte{}
	for _, shipment := range round {
		if !shipment.last {
			latest[shipment.split.ID] = shipment.position
		}
	}
	if err := s.positions.store(ctx, latest, s.cfg); err != nil {
		return fmt.Errorf("store positions: %w", err)
	}
	return nil
}

func (s *shipper) acknowledge(ctx context.Context, round []*shipment) {
	for i, shipment := range round {
		if shipment.last {
			s.close(shipment.reading)
			continue
		}
		s.splits.advance(shipment.split.ID, &shipment.slab.transformed, shipment.progress)
		clear(shipment.slab.records)
		shipment.slab.transformed.Reset()
		s.slabs.Put(shipment.slab)
		if i+1 == len(round) || round[i+1].reading != shipment.reading || round[i+1].last {
			// The position is stored, and the next Ack covers this one.
			if err := retry.Guard(func() error { return shipment.reader.Ack(ctx, shipment.position) }); err != nil {
				s.cfg.Log.Warn("could not acknowledge a position upstream", "split", shipment.split.ID, "cause", err)
			}
		}
		s.room.Release(shipment.weight)
	}
}

func (s *shipper) close(r *reading) {
	if r.reader != nil {
		if err := retry.Guard(r.reader.Close); err != nil {
			s.cfg.Log.Warn("could not close a reader", "split", r.split.ID, "cause", err)
		}
	}
	s.splits.end(r.split.ID, r.err)
}
