package http

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const topicTakes = 2000

// rig is a listening source, with the test in the runtime's place.
type rig struct {
	*server
	options
	t      *testing.T
	url    string
	client *http.Client
	// shut closes the reader, once.
	shut func()
}

func newRig(t *testing.T, adjust func(*options)) *rig {
	s := &source{options: options{Listen: "127.0.0.1:0", MaxBody: 256 << 10, Timeout: time.Minute}}
	if adjust != nil {
		adjust(&s.options)
	}
	reader, err := s.Open(t.Context(), sdk.SourceTask{MaxRecordBytes: topicTakes, Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	r := &rig{server: reader.(*server), options: s.options, t: t, client: newClient(t)}
	r.url = "http://" + r.address.String()
	r.shut = sync.OnceFunc(func() { check(t, r.Close()) })
	t.Cleanup(r.shut)
	return r
}

func newClient(t *testing.T) *http.Client {
	client := &http.Client{Transport: new(http.Transport)}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// reply has the status 0, and an Error, if there was none.
type reply struct {
	status  int
	header  http.Header
	Records int
	Error   string
}

// send makes a request, with headers as names and values in turn.
func send(ctx context.Context, client *http.Client, method, url string, body io.Reader, headers ...string) reply {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return reply{Error: err.Error()}
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return reply{Error: err.Error()}
	}
	defer response.Body.Close()
	got := reply{status: response.StatusCode, header: response.Header}
	if err := json.NewDecoder(response.Body).Decode(&got); err != nil {
		got.Error = "the reply is not JSON: " + err.Error()
	}
	return got
}

func (r *rig) begin(body io.Reader, headers ...string) <-chan reply {
	replied := make(chan reply, 1)
	go func() { replied <- send(r.t.Context(), r.client, http.MethodPost, r.url, body, headers...) }()
	return replied
}

// post returns the reply to a request, and the records that it stored.
func (r *rig) post(body io.Reader, headers ...string) (got reply, stored []string) {
	ctx, cancel := context.WithCancel(r.t.Context())
	replied := r.begin(body, headers...)
	go func() { got = <-replied; cancel() }()
	for {
		batch, err := r.Read(ctx)
		if err != nil {
			return got, stored
		}
		for _, record := range batch.Records {
			stored = append(stored, string(record.Value))
		}
		check(r.t, r.Ack(ctx, batch.Position))
	}
}

func (r *rig) read() sdk.SourceBatch {
	batch, err := r.Read(r.t.Context())
	check(r.t, err)
	return batch
}

func (r *rig) wantAllRoomFree() {
	r.t.Helper()
	all := roomBodies * r.MaxBody
	if !r.room.TryAcquire(all) {
		r.t.Fatal("a request that has been answered still holds room")
	}
	r.room.Release(all)
}

func (r reply) want(t *testing.T, status int, reason string) {
	t.Helper()
	if r.status != status || !strings.Contains(r.Error, reason) {
		t.Errorf("the reply is %d %q; want %d %q", r.status, r.Error, status, reason)
	}
}

func text(body string) io.Reader { return strings.NewReader(body) }

// chunked hides a body's length.
func chunked(body string) io.Reader { return struct{ io.Reader }{text(body)} }

func zip(body string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(w, body) // A buffer takes anything.
	w.Close()
	return zipped.String()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
