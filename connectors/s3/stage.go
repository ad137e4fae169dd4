package s3

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// Each piece becomes a part of an upload. S3 allows no part but the last to be
	// smaller than pieceSize, and no more than maxPieces.
	pieceSize = 5 << 20
	maxPieces = 10_000
	// bytesInFlight, and the one piece that is being filled, bound a task's memory.
	bytesInFlight = 2 * pieceSize
	// tidyFor bounds the tidying after a failure. The next claim does the rest.
	tidyFor = 2 * time.Second
)

// Stage implements [store.Store]. Pieces are sent while later ones are written, be
// they of the same file or of the next.
func (c *connection) Stage(ctx context.Context, owner int64, paths []string, write func(int, io.Writer) error) ([]store.Handle, error) {
	requests, sending := errgroup.WithContext(ctx)
	requests.SetLimit(requestsInFlight)
	room := semaphore.NewWeighted(bytesInFlight)
	spare := make(buffers, bytesInFlight/pieceSize)
	send := func(p piece, data []byte) error {
		if err := room.Acquire(sending, int64(cap(data))); err != nil {
			return err
		}
		requests.Go(func() error {
			defer room.Release(int64(cap(data)))
			if err := c.create(sending, p.path(), data); err != nil {
				return err
			}
			spare.put(data)
			return nil
		})
		return nil
	}

	handles := make([]store.Handle, len(paths))
	stage := func(i int) error {
		// A key that the store refuses must not come to light after the commit.
		if len(*c.key(paths[i])) > maxKeyBytes {
			return sdk.Permanent(fmt.Errorf("the key of %s is over %d bytes; %s", paths[i], maxKeyBytes, shortenKey))
		}
		handles[i] = newHandle(owner)
		w := &cutter{piece: piece{handle: handles[i], number: 1}, send: send, spare: spare}
		if err := write(i, w); err != nil {
			return err
		}
		w.piece.last = true
		return send(w.piece, w.data)
	}
	var err error
	for i := 0; i < len(paths) && err == nil; i++ {
		err = stage(i)
	}
	if err := cmp.Or(requests.Wait(), err); err != nil {
		// Under a full quota, the next claim needs this room before it can clean up.
		tidy(ctx, func(ctx context.Context) error { return c.Discard(ctx, handles) })
		return nil, err
	}
	return handles, nil
}

// tidy makes a brief attempt to undo work that failed, even if it was cancelled.
func tidy(ctx context.Context, undo func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyFor)
	defer cancel()
	_ = undo(ctx)
}

// cutter cuts a file into pieces, and sends all but the last.
type cutter struct {
	piece piece
	data  []byte
	send  func(piece, []byte) error
	spare buffers
}

func (w *cutter) Write(p []byte) (int, error) {
	for written := 0; written < len(p); {
		if len(w.data) == pieceSize {
			if err := w.cut(); err != nil {
				return written, err
			}
		}
		n := min(len(p)-written, pieceSize-len(w.data))
		w.grow(n)
		w.data = append(w.data, p[written:written+n]...)
		written += n
	}
	return len(p), nil
}

func (w *cutter) cut() error {
	if w.piece.number == maxPieces {
		return sdk.Permanent(fmt.Errorf("a file is over %d GiB, the most that one upload takes; lower flush.size", maxPieces*pieceSize>>30))
	}
	if err := w.send(w.piece, w.data); err != nil {
		return err
	}
	w.piece.number++
	w.data = w.spare.get()
	return nil
}

// grow makes room for n more bytes. A small file gets a small buffer, so that many
// can be in flight, and no buffer is larger than a piece.
func (w *cutter) grow(n int) {
	if need := len(w.data) + n; need > cap(w.data) {
		w.data = append(make([]byte, 0, min(2*need, pieceSize)), w.data...)
	}
}

// buffers keeps those of whole pieces for reuse. A large file would otherwise make
// garbage faster than it is collected, and overrun the memory budget.
type buffers chan []byte

func (b buffers) get() []byte {
	select {
	case data := <-b:
		return data[:0]
	default:
		return make([]byte, 0, pieceSize)
	}
}

func (b buffers) put(data []byte) {
	if cap(data) == pieceSize {
		select {
		case b <- data:
		default:
		}
	}
}
