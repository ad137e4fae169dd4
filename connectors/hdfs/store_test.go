//go:build integration

package hdfs

import (
	"bytes"
	"crypto/rand"
	"io"
	"io/fs"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
)

const smallBlock int64 = 64 << 10

func TestTheStoreConforms(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) storetest.Table {
		o := options{Path: sharedPath(t)}
		return seenTable{mustTable(t, o), superuser(t, o.Path)}
	})
}

func TestFilesTakeTheirOwnerReplicationBlockSizeAndUmask(t *testing.T) {
	o := options{
		Path: sharedPath(t), User: "ada", Replication: new(1), BlockSize: new(smallBlock),
		ConfDir: confDir(t, map[string]string{"fs.permissions.umask-mode": "027"}),
	}
	s := mustOpen(t, o)
	must(t, land(t.Context(), s, "d/file", []byte("rows")))
	must(t, s.Create(t.Context(), "f/entry", []byte("{}")))
	for name, want := range map[string]struct {
		mode     fs.FileMode
		replicas uint32
	}{"d": {fs.ModeDir | 0o750, 0}, "d/file": {0o640, 1}, "_logchute/f/entry/data": {0o640, 3}} {
		info, err := superuser(t, o.Path).Stat(path.Join(s.root, name))
		must(t, err)
		got := status(info)
		if got.GetOwner() != "ada" || info.Mode() != want.mode || got.GetBlockReplication() != want.replicas || !info.IsDir() && got.GetBlocksize() != uint64(smallBlock) {
			t.Errorf("%s is %v; want %v", name, got, want)
		}
	}
}

func TestFilesOfAnyLengthAreReadBack(t *testing.T) {
	s := mustOpen(t, options{Path: sharedPath(t), BlockSize: new(smallBlock)})
	for _, size := range []int64{0, 1, smallBlock - 1, smallBlock, smallBlock + 1, 3 * smallBlock} {
		name, want := rand.Text(), make([]byte, size)
		rand.Read(want)
		must(t, land(t.Context(), s, name, want))
		file, err := s.Open(t.Context(), name, size/2)
		must(t, err)
		got, err := io.ReadAll(file)
		if must(t, err); !bytes.Equal(got, want[size/2:]) {
			t.Errorf("the second half of %d bytes came back as %d others", size, len(got))
		}
		must(t, file.Close())
	}
}

func TestInspectingMakesNothing(t *testing.T) {
	o := options{Path: sharedPath(t)}
	s, err := mustTable(t, o).inspect(t.Context())
	must(t, err)
	defer s.close()
	files, err := s.Files(t.Context())
	must(t, err)
	if made, err := s.exists(s.root); made || err != nil || len(files) > 0 {
		t.Errorf("the table exists: %t, %v, with files %v", made, err, files)
	}
}

func TestOnlyOldTemporaryFoldersAreRemoved(t *testing.T) {
	o := options{Path: sharedPath(t)}
	s, long := mustOpen(t, o), time.Now().Add(-2*temporaryLifetime)
	must(t, s.makeFolder(s.temporary+"/old"))
	must(t, s.makeFolder(s.temporary+"/new"))
	must(t, s.client.Chtimes(s.temporary+"/old", long, long))
	if left, err := mustOpen(t, o).List(t.Context(), "tmp"); err != nil || len(left) != 1 || left[0] != "new" {
		t.Errorf("left %q, %v; want only new", left, err)
	}
}

func TestMistakesThatOnlyTheNameNodeSeesArePermanent(t *testing.T) {
	base := sharedPath(t)
	s := mustOpen(t, options{Path: base, User: "ada"})
	must(t, land(t.Context(), s, "file", nil))
	for name, test := range map[string]struct {
		options options
		want    []string
	}{
		"another's table":     {options{Path: base, User: "bob"}, []string{"refuses the user bob", s.staged, "-chown"}},
		"another's folder":    {options{Path: base + "/new", User: "bob"}, []string{"refuses the user bob", s.root + "/new"}},
		"a file in its place": {options{Path: base + "/file", User: "ada"}, []string{"is a file", "`path`"}},
		"a file on the way":   {options{Path: base + "/file/below", User: "ada"}, []string{s.root + "/file", "`path`"}},
		"a long name":         {options{Path: base + "/" + strings.Repeat("x", 256), User: "ada"}, []string{"limit=255", "`path`"}},
		"a small block":       {options{Path: base, User: "ada", BlockSize: new(int64(512))}, []string{"raise `block_size`"}},
	} {
		t.Run(name, func(t *testing.T) { wantPermanent(t, landAnew(t, test.options), test.want...) })
	}
}

func TestAPathFromTheLedgerCannotLeaveTheTable(t *testing.T) {
	s := mustOpen(t, options{Path: sharedPath(t)})
	for _, name := range []string{"../x", "/x", "."} {
		wantPermanent(t, s.Remove(t.Context(), []string{name}), "not a file of this table")
		wantPermanent(t, s.Publish(t.Context(), []store.File{{Path: name, Handle: "1-a.staged"}}), "not a file of this table")
	}
}
