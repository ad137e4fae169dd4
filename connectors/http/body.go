package http

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	// A body whose size is not known starts with room for this much, or for
	// gzipRatio times what was sent, and then doubles.
	firstRoom = 32 << 10
	gzipRatio = 4
)

// receive reads and checks a body. Even when it fails, records.held is the room
// that it has taken.
func (h *handler) receive(w http.ResponseWriter, r *http.Request, records *request) *refusal {
	encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ","))
	zipped := encoding == "gzip" || encoding == "x-gzip"
	size := r.ContentLength
	switch {
	case !zipped && encoding != "" && encoding != "identity":
		return refuse(http.StatusUnsupportedMediaType, "the Content-Encoding is %q; send gzip, or none", encoding)
	case size > h.MaxBody:
		return h.tooLarge()
	case zipped || size < 0:
		size = min(max(size*gzipRatio, firstRoom), h.MaxBody)
	}
	ctx, cancel := h.patience(r)
	defer cancel()
	if h.queue.room.Acquire(ctx, size) != nil {
		return h.busy()
	}
	records.held = size

	// These fail only on a connection that is already lost.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(h.Timeout))
	_ = connection.SetWriteDeadline(time.Now().Add(h.Timeout)) // For a 100 Continue.
	body, err := h.readAll(http.MaxBytesReader(w, r.Body, h.MaxBody), zipped, records)
	if err != nil {
		return h.explain(err, zipped)
	}

	var refused *refusal
	records.lines, records.count, refused = toLines(body, !saysLines(r), h.maxRecordBytes)
	return refused
}

var errNoRoom = errors.New("no room")

func (h *handler) readAll(from io.Reader, zipped bool, records *request) (body []byte, err error) {
	if zipped {
		if from, err = gzip.NewReader(from); err != nil {
			return nil, err
		}
	}
	for {
		// The spare byte tells a body that fills its room from one that needs more.
		body = append(make([]byte, 0, records.held+1), body...)
		for len(body) < cap(body) && err == nil {
			var n int
			n, err = from.Read(body[len(body):cap(body)])
			body = body[:len(body)+n]
		}
		switch {
		case int64(len(body)) > h.MaxBody:
			return nil, &http.MaxBytesError{Limit: h.MaxBody}
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, err
		}
		// To wait here could be to wait for others that are waiting here.
		more := min(max(records.held, 1), h.MaxBody-records.held)
		if !h.queue.room.TryAcquire(more) {
			return nil, errNoRoom
		}
		records.held += more
	}
}

func (h *handler) explain(err error, zipped bool) *refusal {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return h.tooLarge()
	case errors.Is(err, errNoRoom):
		return h.busy()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refuse(http.StatusRequestTimeout, "the body did not arrive within %s; send less at a time, or raise the source's timeout", h.Timeout)
	case zipped:
		return refuse(http.StatusBadRequest, "the Content-Encoding is gzip, but the body is not whole gzip data: %v", err)
	}
	return refuse(http.StatusBadRequest, "the body was cut short: %v", err)
}

func (h *handler) tooLarge() *refusal {
	return refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes; send less at a time, or raise the source's max_body", h.MaxBody)
}

// saysLines reports whether the sender calls the body JSON Lines. No other type
// counts for anything, since curl calls every body a form.
func saysLines(r *http.Request) bool {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch kind {
	case "application/jsonl", "application/jsonlines", "application/x-jsonlines", "application/ndjson", "application/x-ndjson":
		return true
	}
	return false
}
