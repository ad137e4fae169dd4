package host_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/logchute/logchute/plugins/host"
	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/serve"
)

// TestMain makes the test's own program a plugin, or a host, if ROLE says so.
func TestMain(m *testing.M) {
	switch os.Getenv("ROLE") {
	case "sink":
		serve.Sink(obedientSink())
	case "source":
		serve.Source(waitingSource())
	case "host":
		hostUntilKilled()
	}
	goleak.VerifyTestMain(m)
}

// obedientSink does what the values of its records say.
func obedientSink() sdk.SinkConnector {
	return sdk.SinkConnector{
		Spec: sdk.Spec{Name: "obedient", Options: []sdk.Option{
			{Name: "login", Type: sdk.Object, Options: []sdk.Option{{Name: "password", Type: sdk.String, Secret: true}}},
		}},
		New: func(config sdk.Config) (sdk.Sink, error) { return &obedient{values: string(config.Values)}, nil },
	}
}

type obedient struct {
	values string
	log    *slog.Logger
	opened context.Context
}

func (o *obedient) Open(ctx context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	return &obedient{values: o.values, log: task.Log, opened: ctx}, nil
}

func (o *obedient) Write(_ context.Context, batch sdk.SinkBatch) (result sdk.WriteResult, err error) {
	answer := func(value any) { result.Rejected = []sdk.Rejection{{Reason: fmt.Sprint(value)}} }
	switch order := string(batch.Records[0].Value); order {
	case "pid":
		answer(os.Getpid())
	case "env":
		answer(os.Environ())
	case "fork":
		child := exec.Command("sleep", "600")
		if err = child.Start(); err == nil {
			answer(child.Process.Pid)
		}
	case "panic":
		panic("out of cheese")
	case "hang":
		select {}
	case "reject too much":
		result.Rejected = []sdk.Rejection{{Index: 1}}
	case "talk":
		o.log.Info("connected", "with", o.values, "tries", 12345678)
		fmt.Println("on standard output")
		fmt.Fprintln(os.Stderr, strings.Repeat("x", 200_000))
		err = errors.New("refused " + o.values)
	}
	return result, err
}

func (o *obedient) Commit(context.Context) (sdk.CommitResult, error) {
	return sdk.CommitResult{Landed: 1}, o.opened.Err()
}

func (o *obedient) Close() error { return nil }

// waitingSource has no records, and fails a Close that comes during a Read.
func waitingSource() sdk.SourceConnector {
	return sdk.SourceConnector{New: func(sdk.Config) (sdk.Source, error) { return &waiting{}, nil }}
}

type waiting struct {
	log     *slog.Logger
	reading sync.Mutex
}

func (*waiting) Splits(context.Context) ([]sdk.Split, error) {
	return []sdk.Split{{ID: "caf\xe9", Version: strconv.Itoa(os.Getpid()), Endless: true}}, nil
}

func (*waiting) Open(_ context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	return &waiting{log: task.Log}, nil
}

func (w *waiting) Read(ctx context.Context) (sdk.SourceBatch, error) {
	w.reading.Lock()
	defer w.reading.Unlock()
	w.log.Info("waiting")
	<-ctx.Done()
	time.Sleep(100 * time.Millisecond)
	return sdk.SourceBatch{}, ctx.Err()
}

func (*waiting) Ack(ctx context.Context, _ []byte) error { return ctx.Err() }

func (w *waiting) Close() error {
	if !w.reading.TryLock() {
		return errors.New("closed during a Read")
	}
	return nil
}

// hostUntilKilled prints the process ids of a plugin and of its child.
func hostUntilKilled() {
	ctx := context.Background()
	plugin, _ := host.Load(ctx, config("sink"))
	connector, _ := plugin.Sink()
	sink, _ := connector.New(sdk.Config{Values: []byte("{}")})
	writer, _ := sink.Open(ctx, sdk.SinkTask{})
	pid, _ := tell(writer, "pid")
	child, _ := tell(writer, "fork")
	fmt.Println(pid, child)
	time.Sleep(time.Hour)
}

func config(role string) host.Config {
	return host.Config{Path: os.Args[0], Env: map[string]string{"ROLE": role, "GORACE": "atexit_sleep_ms=0"}}
}

func load(t *testing.T, cfg host.Config) *host.Plugin {
	t.Helper()
	plugin, err := host.Load(t.Context(), cfg)
	check(t, err)
	t.Cleanup(plugin.Close)
	return plugin
}

func newSink(t testing.TB, plugin *host.Plugin, values string) sdk.Sink {
	t.Helper()
	connector, _ := plugin.Sink()
	sink, err := connector.New(sdk.Config{Values: []byte(values)})
	check(t, err)
	return sink
}

func open(t testing.TB, sink sdk.Sink, log *logBuffer) sdk.Writer {
	t.Helper()
	writer, err := sink.Open(t.Context(), sdk.SinkTask{Log: log.logger()})
	check(t, err)
	return writer
}

func tell(writer sdk.Writer, order string) (answer string, _ error) {
	result, err := writer.Write(context.Background(), sdk.SinkBatch{Records: []sdk.Record{{Value: []byte(order)}}})
	for _, rejection := range result.Rejected {
		answer = rejection.Reason
	}
	return answer, err
}

func ask(t *testing.T, writer sdk.Writer, order string) string {
	t.Helper()
	answer, err := tell(writer, order)
	check(t, err)
	return answer
}

// script has another process write the file, since one that this process has had
// open for writing may still be open in a child, and so be refused as busy.
func script(t *testing.T, mode, text string) string {
	path := filepath.Join(t.TempDir(), "logchute-script")
	check(t, exec.Command("sh", "-c", `printf %s "$1" > "$0" && chmod "$2" "$0"`, path, text, mode).Run())
	return path
}

// running takes a zombie for gone, as nothing may be there to wait for an orphan.
func running(pid string) bool {
	if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil {
		return !strings.Contains(string(stat), ") Z ")
	}
	return exec.Command("sh", "-c", "kill -0 "+pid).Run() == nil
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) logger() *slog.Logger { return slog.New(slog.NewTextHandler(b, nil)) }

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (b *logBuffer) await(t *testing.T, text string) {
	t.Helper()
	eventually(t, "the log has "+text, func() bool { return strings.Contains(b.String(), text) })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v; want one with %q", err, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for poll, giveUp := time.Tick(5*time.Millisecond), time.After(time.Minute); !holds(); {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("still waiting until %s", what)
		}
	}
}
