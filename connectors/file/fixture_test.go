package file

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type options = map[string]any

func configure(dir string, o options) (*source, error) {
	values, _ := json.Marshal(o)
	s, err := Connector().New(sdk.Config{Dir: dir, Values: values})
	configured, _ := s.(*source)
	return configured, err
}

func sourceIn(t testing.TB, dir string, paths ...string) *source {
	t.Helper()
	s, err := configure(dir, options{"paths": paths})
	must(t, err)
	return s
}

func writeFile(t testing.TB, name, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must(t, os.WriteFile(name, []byte(content), 0o600))
}

// follower plays the runtime for a folder: it keeps the positions between readers.
type follower struct {
	t       testing.TB
	dir     string
	options options
	source  *source
	// path is that of the file that write and append are for.
	path      string
	task      sdk.SourceTask
	positions map[string][]byte
	log       strings.Builder
	// ahead is how far the source's clock is from the real one.
	ahead time.Duration
}

func follow(t testing.TB, name, content string) *follower {
	t.Helper()
	f := &follower{t: t, dir: t.TempDir(), options: options{"paths": []string{name}}, positions: map[string][]byte{}}
	f.path = filepath.Join(f.dir, name)
	f.task = sdk.SourceTask{MaxRecordBytes: 1 << 20, Log: slog.New(slog.NewTextHandler(&f.log, nil))}
	f.write(content)
	return f.with(nil)
}

// once is follow for a run that takes what is there.
func once(t testing.TB, name, content string) *follower {
	t.Helper()
	f := follow(t, name, content)
	f.task.Once = true
	return f
}

// with restarts the source, with any changes to its options.
func (f *follower) with(changes options) *follower {
	f.t.Helper()
	maps.Copy(f.options, changes)
	var err error
	f.source, err = configure(f.dir, f.options)
	must(f.t, err)
	// The clock stands still at the file's last write, however slow the test is.
	f.source.now = func() time.Time {
		if info, err := os.Stat(f.path); err == nil {
			return info.ModTime().Add(f.ahead)
		}
		return time.Now().Add(f.ahead)
	}
	f.source.Recall(maps.Clone(f.positions))
	return f
}

func (f *follower) write(content string) { writeFile(f.t, f.path, content) }

func (f *follower) append(content string) { appendFile(f.t, f.path, content) }

func appendFile(t testing.TB, name, content string) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	_, err = file.WriteString(content)
	must(t, errors.Join(err, file.Close()))
}

func (f *follower) openSplit(split sdk.Split) (sdk.Reader, error) {
	f.task.Split, f.task.Position = split, f.positions[split.ID]
	return f.source.Open(f.t.Context(), f.task)
}

// open opens the only split.
func (f *follower) open() sdk.Reader {
	f.t.Helper()
	splits, err := f.source.Splits(f.t.Context())
	if must(f.t, err); len(splits) != 1 {
		f.t.Fatalf("the splits are %v", splits)
	}
	r, err := f.openSplit(splits[0])
	must(f.t, err)
	f.t.Cleanup(func() { r.Close() })
	return r
}

// read lists the splits, and reads them to their end or to an error.
func (f *follower) read() ([]string, error) {
	splits, err := f.source.Splits(f.t.Context())
	if err != nil {
		return nil, err
	}
	return f.readSplits(splits)
}

func (f *follower) readSplits(splits []sdk.Split) (values []string, err error) {
	for _, split := range splits {
		r, err := f.openSplit(split)
		if err != nil {
			return values, err
		}
		more, err := f.drain(r)
		must(f.t, r.Close())
		if values = append(values, more...); err != nil {
			return values, err
		}
	}
	return values, nil
}

// drain reads on with the reader that was opened last.
func (f *follower) drain(r sdk.Reader) (values []string, err error) {
	for {
		batch, err := r.Read(f.t.Context())
		if errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return values, err
		}
		values = append(values, valuesOf(batch)...)
		f.positions[f.task.Split.ID] = batch.Position
		must(f.t, r.Ack(f.t.Context(), batch.Position))
	}
}

// expectError checks that reading stops for good, before any record.
func (f *follower) expectError(want string) {
	f.t.Helper()
	if got, err := f.read(); got != nil || !sdk.IsPermanent(err) || !strings.Contains(err.Error(), want) {
		f.t.Errorf("read %.200q and %v, want the error %q", got, err, want)
	}
}

// valuesOf shows a dead letter as "dead <reason> <<value>>".
func valuesOf(batch sdk.SourceBatch) (values []string) {
	for _, record := range batch.Records {
		values = append(values, string(record.Value))
	}
	for _, rejection := range batch.Rejected {
		values[rejection.Index] = fmt.Sprintf("dead %s <%s>", rejection.Reason, values[rejection.Index])
	}
	return values
}

func (f *follower) expect(want ...string) {
	f.t.Helper()
	if got, err := f.read(); err != nil || !slices.Equal(got, want) {
		f.t.Fatalf("read %.300q and %v,\nwant %.300q", got, err, want)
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
