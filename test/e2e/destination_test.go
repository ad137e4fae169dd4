package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// destination is where a sink lands one table, which starts out empty.
type destination struct {
	// kind and path are the sink's type and path.
	kind, path string
	// builtIn is set if kind is a plugin. It is the sink that can verify the table.
	builtIn string
	// options are further keys of the sink, such as "path_style: true".
	options []string
	// env is added to the environment of every process, as "NAME=value".
	env []string
	// window is about how long start-up or a few commits take. Kills fall within it.
	window time.Duration
	table  table
	// brokers is set if the log is one that is already running. Others may share it,
	// so suffix ends the names of the pipeline and its topic.
	brokers, suffix string
}

// from returns the destination as fed by a running log, which every process then uses.
func (d destination) from(brokers string) destination {
	d.brokers, d.suffix = brokers, "-"+strings.ToLower(rand.Text()[:8])
	d.env = append(slices.Clone(d.env), "LOGCHUTE_BROKERS="+brokers)
	return d
}

func (d destination) topic() string    { return "t" + d.suffix }
func (d destination) pipeline() string { return "p" + d.suffix }

// head returns the start of a pipeline whose topic has some options.
func (d destination) head(topic string) string {
	return fmt.Sprintf("name: %s\ntopics: {%s: {%s}}", d.pipeline(), d.topic(), topic)
}

// topicAndSource returns [topicAndSource] with the destination's names.
func (d destination) topicAndSource() string {
	return strings.NewReplacer("name: p\n", "name: "+d.pipeline()+"\n", " t: ", " "+d.topic()+": ", "topic: t,", "topic: "+d.topic()+",").Replace(topicAndSource)
}

// table reads a table back, by other means than the product's store and never
// through a proxy. Paths are relative to the table, and use slashes.
type table interface {
	// list returns every file, the ledger's too. The table may be changing, or
	// not yet exist.
	list() ([]string, error)
	read(path string) ([]byte, error)
	// staged names whatever was staged and is neither published nor discarded.
	staged() ([]string, error)
}

// localFolder returns a destination on the local disk.
func localFolder(t *testing.T) destination {
	return folderAt(filepath.Join(t.TempDir(), "table"))
}

func folderAt(root string) destination {
	return destination{kind: "parquet", path: root, window: 120 * time.Millisecond, table: folder(root)}
}

// sink returns the sinks of a pipeline that lands the topic here, by the hour.
// Further keys may be appended, indented by four spaces.
func (d destination) sink(tasks int, flushEvery string) string {
	text := fmt.Sprintf(`
sinks:
  - name: out
    type: %s
    topics: [%s]
    path: %q
    metadata: true
    tasks: %d
    partition: {time: ts, by: hour}
    flush: {every: %s}
`, d.kind, d.topic(), d.path, tasks, flushEvery)
	for _, option := range d.options {
		text += "    " + option + "\n"
	}
	return text
}

// sink returns the sinks of a pipeline for [newProject].
func sink(tasks int, flushEvery string) string { return folderAt("table").sink(tasks, flushEvery) }

// folder is a table on the local disk.
type folder string

func (f folder) list() (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(string(f)), ".", func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

func (f folder) read(path string) ([]byte, error) {
	return os.ReadFile(filepath.Join(string(f), path))
}

func (f folder) staged() ([]string, error) { return stagedFiles(f) }

// stagedFiles returns the files in a table's staging folder.
func stagedFiles(t table) ([]string, error) {
	paths, err := t.list()
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.HasPrefix(path, "_logchute/staged/") }), err
}
