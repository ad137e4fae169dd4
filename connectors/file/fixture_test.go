package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sourceIn(t testing.TB, dir string, paths ...string) *source {
	t.Helper()
	values, err := json.Marshal(map[string]any{"paths": paths})
	must(t, err)
	s, err := Connector().New(sdk.Config{Dir: dir, Values: values})
	must(t, err)
	return s.(*source)
}

func writeFile(t testing.TB, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, []byte(content), 0o600))
}

// follower plays the runtime for one file: it keeps the position between readers.
type follower struct {
	t      testing.TB
	source *source
	path   string
	task   sdk.SourceTask
	log    strings.Builder
}

func follow(t testing.TB, name, content string) *follower {
	t.Helper()
	dir := t.TempDir()
	f := &follower{t: t, source: sourceIn(t, dir, name), path: filepath.Join(dir, name)}
	f.task = sdk.SourceTask{Split: sdk.Split{ID: name}, MaxRecordBytes: 1 << 20, Log: slog.New(slog.NewTextHandler(&f.log, nil))}
	f.write(content)
	return f
}

func (f *follower) write(content string) { writeFile(f.t, f.path, content) }

func (f *follower) append(content string) {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	must(f.t, err)
	_, err = file.WriteString(content)
	must(f.t, errors.Join(err, file.Close()))
}

func (f *follower) open() sdk.Reader {
	f.t.Helper()
	r, err := f.source.Open(f.t.Context(), f.task)
	must(f.t, err)
	f.t.Cleanup(func() { r.Close() })
	return r
}

// read opens the file and reads it to its end, or to an error.
func (f *follower) read() ([]string, error) {
	r, err := f.source.Open(f.t.Context(), f.task)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return f.drain(r)
}

func (f *follower) drain(r sdk.Reader) (values []string, err error) {
	for {
		batch, err := r.Read(f.t.Context())
		if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return values, err
		}
		values = append(values, valuesOf(batch)...)
		f.task.Position = batch.Position
		must(f.t, r.Ack(f.t.Context(), batch.Position))
	}
}

func valuesOf(batch sdk.SourceBatch) (values []string) {
	for _, record := range batch.Records {
		values = append(values, string(record.Value))
	}
	return values
}

func (f *follower) expect(want ...string) {
	f.t.Helper()
	if got, err := f.read(); err != nil || !slices.Equal(got, want) {
		f.t.Fatalf("read %.200q and %v, want %.200q", got, err, want)
	}
}

// expectLog checks what was logged since the last check. Empty means nothing.
func (f *follower) expectLog(want string) {
	f.t.Helper()
	if got := f.log.String(); !strings.Contains(got, want) || want == "" && got != "" {
		f.t.Fatalf("logged %q, want %q", got, want)
	}
	f.log.Reset()
}

// numbered returns n records of one length, and a file that holds them.
func numbered(from, n int) (records []string, content string) {
	for i := range n {
		records = append(records, fmt.Sprintf(`{"id":%d,"pad":"%080d"}`, 1_000_000+from+i, 0))
	}
	return records, strings.Join(records, "\n") + "\n"
}
