package http

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// linger is how long a refused sender has to finish writing.
const linger = 5 * time.Second

// refusal is any answer but 200.
type refusal struct {
	status int
	reason string
}

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// send answers at once, and then discards what is left of the body. To hang up on bytes
// that are unread resets the connection, and the sender would never see the reason.
func (f *refusal) send(w http.ResponseWriter, unread io.Reader) {
	switch f.status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	var reply bytes.Buffer
	encoder := json.NewEncoder(&reply)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(map[string]string{"error": f.reason}) // Text always encodes.
	// The length lets the sender stop reading, and closing keeps the rest of a slow body
	// from being taken for a request.
	w.Header().Set("Content-Length", strconv.Itoa(reply.Len()))
	w.Header().Set("Connection", "close")

	// These fail only when the sender has gone, or is too slow to wait for.
	connection := http.NewResponseController(w)
	_ = connection.EnableFullDuplex()
	w.WriteHeader(f.status)
	_, _ = reply.WriteTo(w)
	_ = connection.Flush()
	_ = connection.SetReadDeadline(time.Now().Add(linger))
	_, _ = io.Copy(io.Discard, unread)
}
