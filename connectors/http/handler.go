package http

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

type handler struct {
	options
	queue          *queue
	maxRecordBytes int
	log            *slog.Logger
	// A page in a browser can reach loopback, and needs no leave to send a POST.
	origins http.CrossOriginProtection
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/healthz" && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		fmt.Fprintln(w, "ok")
		return
	}
	count, refused := h.accept(w, r)
	// It fails only on a connection that is already lost.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
	w.Header().Set("Content-Type", "application/json")
	if refused == nil {
		fmt.Fprintf(w, "{\"records\":%d}\n", count)
		return
	}
	h.log.Debug("refused a request", "peer", r.RemoteAddr, "status", refused.status, "reason", refused.reason)
	refused.send(w, r.Body)
}

// accept returns how many records a request has made durable.
func (h *handler) accept(w http.ResponseWriter, r *http.Request) (int, *refusal) {
	if refused := h.admit(r); refused != nil {
		return 0, refused
	}
	records := &request{durable: make(chan struct{})}
	refused := h.receive(w, r, records)
	if refused == nil && records.count > 0 {
		records.print = fingerprintOf(r, records.lines)
		ctx, cancel := h.patience(r)
		defer cancel()
		select {
		case h.queue.offers <- records:
			return records.count, h.awaitDurable(ctx, w, records)
		case <-ctx.Done():
			refused = h.busy()
		}
	}
	h.queue.room.Release(records.held)
	return 0, refused
}

func (h *handler) admit(r *http.Request) *refusal {
	switch {
	case h.Token != nil && !hasToken(r, *h.Token):
		return refuse(http.StatusUnauthorized, "the token is missing or wrong; send the header Authorization: Bearer <token>")
	case r.Method != http.MethodPost:
		return refuse(http.StatusMethodNotAllowed, "send records with POST")
	case h.Token == nil && h.origins.Check(r) != nil:
		return refuse(http.StatusForbidden, "a web page of another origin may not send records")
	}
	return nil
}

// hasToken compares digests, so that its time gives away not even the length.
func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// patience bounds one wait of a request.
func (h *handler) patience(r *http.Request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(h.queue.serving, h.Timeout)
	stop := context.AfterFunc(r.Context(), cancel)
	return ctx, func() { stop(); cancel() }
}

// busy refuses a request whose records have gone nowhere.
func (h *handler) busy() *refusal {
	if h.queue.serving.Err() != nil {
		return refuse(http.StatusServiceUnavailable, "the source is stopping, and stored nothing of this request; send it again")
	}
	return refuse(http.StatusTooManyRequests, "records are arriving faster than the log takes them, and nothing of this request was stored; send it again")
}

func (h *handler) awaitDurable(ctx context.Context, w http.ResponseWriter, records *request) *refusal {
	select {
	case <-records.durable:
	case <-ctx.Done():
	}
	// A stop follows hard on the last acknowledgement, which must win.
	select {
	case <-records.durable:
	default:
		return refuse(http.StatusServiceUnavailable, "the log has not confirmed these records; send them again, though without an Idempotency-Key that may repeat some")
	}
	if records.verdict == misused {
		return refuse(http.StatusUnprocessableEntity, "this Idempotency-Key came before with other records, so these were not stored; give each request a key of its own")
	}
	if records.verdict == repeated {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	return nil
}
