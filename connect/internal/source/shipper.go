package source

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/plugins/sdk"
)

const maxShipments = 256

// shipper takes batches down one lane. Readers call ship and go on reading, while
// settle follows in the same order: it delivers the records and their positions in
// rounds, and only then acknowledges them to the reader.
type shipper struct {
	*Source
	*lane
	letters *dead.Letters
	// room is shared with the source's other shippers.
	room *semaphore.Weighted
	// succeeded is called after each round.
	succeeded func()

	queue chan *shipment
	slabs sync.Pool // of *slab
	// finish lets settle return. It is called when every reading has ended.
	finish   func()
	finished chan struct{}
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
	read     []sdk.Record
	position []byte
	notes    map[string][]byte
	progress int64
	weight   int64
	slab     *slab
}

func (s *Source) newShipper(lane *lane, room *semaphore.Weighted, succeeded func()) *shipper {
	finished, letters := make(chan struct{}), dead.NewLetters(s.client, s.cfg.Group.Name, s.cfg.Log)
	if s.transactional() {
		letters = dead.NewLettersVia(s.client, lane.writer, s.cfg.Group.Name, s.cfg.Log)
	}
	return &shipper{
		Source: s, lane: lane, letters: letters, room: room, succeeded: succeeded,
		queue:  make(chan *shipment, maxShipments),
		slabs:  sync.Pool{New: func() any { return new(slab) }},
		finish: sync.OnceFunc(func() { close(finished) }), finished: finished,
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

func (s *shipper) setAside(shipments ...*shipment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsettled = append(s.unsettled, shipments...)
}

// abandon closes the readers that a failed settle left open, once none is reading.
func (s *shipper) abandon() {
	for range len(s.queue) {
		s.setAside(<-s.queue)
	}
	for _, left := range s.unsettled {
		if left.last {
			left.err = context.Canceled
			s.close(left.reading)
		}
	}
}

// settle works through the queue until the shipper is finished or a round fails,
// and then closes the lane.
func (s *shipper) settle(ctx context.Context) error {
	defer s.writer.Close()
	defer s.letters.Close()
	for {
		var first *shipment
		select {
		case first = <-s.queue:
		case <-s.finished:
			if len(s.queue) == 0 {
				return nil
			}
			continue
		}
		round := &round{shipper: s, shipments: []*shipment{first}, latest: map[string][]byte{}}
		if !first.last {
			if err := round.deliver(ctx); err != nil {
				s.setAside(round.shipments...)
				close(s.failed)
				return err
			}
			s.succeeded()
		}
		s.acknowledge(ctx, round.shipments)
	}
}

func (s *shipper) acknowledge(ctx context.Context, round []*shipment) {
	for i, shipment := range round {
		if shipment.last {
			s.close(shipment.reading)
			continue
		}
		s.splits.advance(shipment.split.ID, &shipment.slab.transformed, shipment.progress)
		shipment.slab.reset()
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
