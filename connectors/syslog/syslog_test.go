package syslog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/sdktest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// watched learns from a source's log which ports it was given.
type watched struct {
	sdk.Source
	addresses map[string]string
}

func (w watched) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	var log strings.Builder
	task.Log = slog.New(slog.NewTextHandler(&log, nil))
	reader, err := w.Source.Open(ctx, task)
	for line := range strings.Lines(log.String()) {
		var protocol, address string
		_, after, _ := strings.Cut(line, "msg=listening ")
		if _, err := fmt.Sscanf(after, "protocol=%s address=%s", &protocol, &address); err == nil {
			w.addresses[protocol] = address
		}
	}
	return reader, err
}

// sendAll sends a stream, and returns nil if the source then closes in good order.
func sendAll(ctx context.Context, address, stream string) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := io.WriteString(conn, stream); err != nil {
		return err
	}
	if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
		return err
	}
	_, err = io.ReadAll(conn)
	return err
}

func sendDatagrams(address string, messages ...string) error {
	conn, err := net.Dial("udp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, message := range messages {
		if _, err := io.WriteString(conn, message); err != nil {
			return err
		}
	}
	return nil
}

func counted(message string) string { return fmt.Sprint(len(message), " ", message) }

func TestConformance(t *testing.T) {
	connector, addresses := Connector(), map[string]string{}
	connector.New = func(config sdk.Config) (sdk.Source, error) {
		source, err := newSource(config)
		return watched{source, addresses}, err
	}
	overTCP := func(framed func(string) string) func(context.Context, []string) error {
		return func(ctx context.Context, texts []string) error {
			var stream strings.Builder
			for _, text := range texts {
				stream.WriteString(framed(text))
			}
			return sendAll(ctx, addresses["tcp"], stream.String())
		}
	}
	for name, feed := range map[string]func(context.Context, []string) error{
		"tcp lines":   overTCP(func(text string) string { return "<13>Jan  2 03:04:05 host app: > " + text + "\n" }),
		"tcp counted": overTCP(func(text string) string { return counted("<13>1 - host app - - - " + text) }),
		"udp": func(_ context.Context, texts []string) error {
			messages := make([]string, len(texts))
			for i, text := range texts {
				messages[i] = "<13>1 - host app - - - " + text
			}
			return sendDatagrams(addresses["udp"], messages...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			sdktest.TestSource(t, connector, func(*testing.T) sdktest.Upstream {
				return sdktest.Upstream{
					Options: sdktest.Options{"listen": "localhost:0", "protocol": name[:3]},
					Invalid: []sdktest.Options{
						{"listen": "514"},
						{"listen": "udp://127.0.0.1:514"},
						{"listen": "0.0.0.0:514"},
						{"listen": "[::]:514"},
						{"zone": "Berlin"},
						{"max_message": "2MiB"},
					},
					Listens: true, Confirms: name != "udp", Largest: 8000, Feed: feed,
				}
			})
		})
	}
}

// listening returns a reader that closes with the test, or sooner by shut.
func listening(t *testing.T) (r *reader, addresses map[string]string, shut func()) {
	source, err := newSource(sdk.Config{Values: []byte(`{"listen":"127.0.0.1:0","protocol":"both","zone":"UTC","max_message":1024}`)})
	check(t, err)
	addresses = map[string]string{}
	opened, err := watched{source, addresses}.Open(t.Context(), sdk.SourceTask{MaxRecordBytes: 2000})
	check(t, err)
	shut = sync.OnceFunc(func() { check(t, opened.Close()) })
	t.Cleanup(shut)
	return opened.(*reader), addresses, shut
}

func TestAStopResetsAConnectionThatIsNotDurable(t *testing.T) {
	r, addresses, shut := listening(t)
	ended := make(chan error)
	go func() { ended <- sendAll(t.Context(), addresses["tcp"], "<13>1 - - - - - - hello\n") }()
	_, err := r.Read(t.Context())
	check(t, err)
	shut()
	if err := <-ended; !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.ENOTCONN) {
		t.Errorf("the sender saw %v; want a reset", err)
	}
}

func TestAFullInboxHoldsATCPSenderBackAndDropsNothing(t *testing.T) {
	r, addresses, _ := listening(t)
	total := 3 * cap(r.inbox)
	ctx, cancel := context.WithCancelCause(t.Context())
	go func() { cancel(sendAll(ctx, addresses["tcp"], strings.Repeat("<13>1 - - - - - - hello\n", total))) }()
	for poll := time.Tick(time.Millisecond); len(r.inbox) < cap(r.inbox); {
		<-poll
	}
	read := 0
	for batch, err := r.Read(ctx); err == nil; batch, err = r.Read(ctx) {
		read += len(batch.Records)
		check(t, r.Ack(ctx, batch.Position))
	}
	if err := context.Cause(ctx); read != total || !errors.Is(err, context.Canceled) {
		t.Errorf("read %d of %d messages, and the sender saw %v", read, total, err)
	}
}

func TestWhatIsTooLargeBecomesADeadLetterWhole(t *testing.T) {
	r, addresses, _ := listening(t)
	for message, reason := range map[string]string{
		strings.Repeat("x", 1025):   "a message from 127.0.0.1: it is longer than max_message",
		strings.Repeat("\x01", 999): "max.message.bytes",
	} {
		check(t, sendDatagrams(addresses["udp"], "\n", message))
		batch, err := r.Read(t.Context())
		check(t, err)
		if len(batch.Rejected) != 1 || !strings.Contains(batch.Rejected[0].Reason, reason) || string(batch.Records[0].Value) != message {
			t.Errorf("rejected %+v of %d records; want the message, for %q", batch.Rejected, len(batch.Records), reason)
		}
	}
}

func TestATakenPortIsReportedAndLeavesNothingOpen(t *testing.T) {
	taken, addresses, _ := listening(t)
	second := *taken.source
	check(t, second.address.UnmarshalText([]byte(addresses["udp"])))
	_, err := watched{&second, map[string]string{}}.Open(t.Context(), sdk.SourceTask{})
	if !errors.Is(err, syscall.EADDRINUSE) || sdk.IsPermanent(err) {
		t.Errorf("Open returned %v; want to try again at an address in use", err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
