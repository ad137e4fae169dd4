package s3

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// partSize is the least that S3 allows for any part but the last.
	partSize = 5 << 20
	maxParts = 10_000
	// bytesInFlight, and the one part that is being filled, bound a task's memory.
	bytesInFlight = 3 * partSize
	// abandonFor bounds the tidying after a failure. The next claim does the rest.
	abandonFor = 2 * time.Second
)

// Stage implements [store.Store]. Parts are sent while later ones are written, be
// they of the same file or of the next.
func (c *connection) Stage(ctx context.Context, owner int64, paths []string, write func(int, io.Writer) error) ([]store.Handle, error) {
	s := &sender{connection: c, ctx: ctx, room: semaphore.NewWeighted(bytesInFlight)}
	s.requests, s.sound = errgroup.WithContext(ctx)
	s.requests.SetLimit(requestsInFlight)

	c.fresh = make(map[store.Handle]*upload, len(paths))
	handles := make([]store.Handle, len(paths))
	var err error
	for i := 0; i < len(paths) && err == nil; i++ {
		u := newUpload(owner, paths[i])
		handles[i], c.fresh[u.handle] = u.handle, u
		w := &partWriter{sender: s, upload: u, begin: sync.OnceValue(func() error { return c.begin(ctx, u) })}
		if err = write(i, w); err == nil {
			err = w.send()
		}
	}
	if err := cmp.Or(s.requests.Wait(), err); err != nil {
		c.abandon(ctx, handles)
		return nil, err
	}
	return handles, nil
}

// abandon aborts the uploads of a Stage that failed. Under a full quota, the next
// claim needs their room before it can clean up.
func (c *connection) abandon(ctx context.Context, handles []store.Handle) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonFor)
	defer cancel()
	var begun []store.Handle
	for _, handle := range handles {
		if u := c.fresh[handle]; u != nil && u.ID != "" {
			begun = append(begun, handle)
		}
	}
	_ = c.Discard(ctx, begun)
}

// sender sends the parts of one call of Stage.
type sender struct {
	*connection
	requests *errgroup.Group
	room     *semaphore.Weighted
	// ctx is the caller's. A failure stops new requests by ending sound, but lets
	// the others finish: one that is cut short may leave an upload of unknown id.
	ctx, sound context.Context
}

// partWriter cuts one file into parts.
type partWriter struct {
	*sender
	upload *upload
	begin  func() error
	part   []byte
}

func (w *partWriter) Write(p []byte) (int, error) {
	for written := 0; written < len(p); {
		if len(w.part) == partSize {
			if err := w.send(); err != nil {
				return written, err
			}
		}
		n := min(len(p)-written, partSize-len(w.part))
		w.grow(n)
		w.part = append(w.part, p[written:written+n]...)
		written += n
	}
	return len(p), nil
}

// grow makes room for n more bytes. Small files get small buffers, so that many
// can be in flight, and no buffer is larger than a part.
func (w *partWriter) grow(n int) {
	if len(w.part)+n <= cap(w.part) {
		return
	}
	size := partSize
	if len(w.upload.parts) == 0 {
		size = min(2*(len(w.part)+n), partSize)
	}
	w.part = append(make([]byte, 0, size), w.part...)
}

// send waits for room, and sends the part in the background.
func (w *partWriter) send() error {
	u, data := w.upload, w.part
	if len(u.parts) == maxParts {
		return sdk.Permanent(fmt.Errorf("%s is over %d GiB, the most that one upload takes; lower flush.size", u.Path, maxParts*partSize>>30))
	}
	if err := w.room.Acquire(w.sound, int64(cap(data))); err != nil {
		return err
	}
	part := &types.CompletedPart{PartNumber: new(int32(len(u.parts) + 1))}
	u.parts, w.part = append(u.parts, part), nil
	w.requests.Go(func() error {
		defer w.room.Release(int64(cap(data)))
		if err := w.begin(); err != nil {
			return err
		}
		sent, err := w.client.UploadPart(w.ctx, &s3.UploadPartInput{
			Bucket: &w.bucket, Key: w.key(u.Path), UploadId: &u.ID, PartNumber: part.PartNumber,
			Body: bytes.NewReader(data), ContentMD5: contentMD5(data),
		})
		if err != nil {
			return w.explain("upload "+u.Path, err)
		}
		part.ETag = sent.ETag
		return nil
	})
	return nil
}
