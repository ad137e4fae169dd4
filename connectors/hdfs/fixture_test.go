//go:build integration

package hdfs

import (
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/test/services/hdfscluster"
)

// sharedPath returns a new table's path in the shared cluster.
func sharedPath(t *testing.T) string {
	t.Helper()
	url := os.Getenv("HDFS_URL")
	if url == "" {
		t.Fatal("HDFS_URL is not set; run the tests under `test/services/with hdfs --`")
	}
	return url + "/test-" + rand.Text()
}

func mustOpen(t *testing.T, o options) *tableStore {
	t.Helper()
	s, err := mustTable(t, o).open(t.Context())
	must(t, err)
	t.Cleanup(s.close)
	return s
}

// superuser returns a plain client of the NameNode in a table's path.
func superuser(t *testing.T, tablePath string) *hdfs.Client {
	t.Helper()
	authority, _, err := splitPath(tablePath)
	must(t, err)
	client, err := hdfs.NewClient(hdfs.ClientOptions{Addresses: []string{authority}, User: hdfscluster.Superuser})
	must(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// land stages and publishes one file.
func land(ctx context.Context, s store.Store, name string, data []byte) error {
	handles, err := s.Stage(ctx, 1, []string{name}, func(_ int, w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return err
	}
	return s.Publish(ctx, []store.File{{Path: name, Handle: handles[0]}})
}

// landAnew lands a file through a connection of its own.
func landAnew(t *testing.T, o options) error {
	t.Helper()
	s, err := mustTable(t, o).open(t.Context())
	if err != nil {
		return err
	}
	defer s.close()
	return land(t.Context(), s, rand.Text(), []byte("rows"))
}

// seenTable is a table as a client that is not the store sees it.
type seenTable struct {
	table  *table
	reader *hdfs.Client
}

func (s seenTable) Open(ctx context.Context) (store.Store, error) { return s.table.open(ctx) }

func (s seenTable) Remove(name string) error { return s.reader.Remove(path.Join(s.table.root, name)) }

func (s seenTable) Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, s.reader.Walk(s.table.root, func(full string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(full, s.table.root+"/")
		if err == nil && !info.IsDir() && !strings.HasPrefix(name, store.LedgerFolder+"/") {
			files[name], err = s.reader.ReadFile(full)
		}
		return err
	})
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	poll, giveUp := time.Tick(50*time.Millisecond), time.After(time.Minute)
	for err := check(); err != nil; err = check() {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatal(err)
		}
	}
}

func wantRetriable(t *testing.T, err error, phrases ...string) {
	t.Helper()
	wantError(t, err, false, phrases)
}
