package vfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAPowerCutKeepsOnlyWhatWasSynced(t *testing.T) {
	m := NewMem()
	f, err := m.Create("/f")
	check(t, err)
	_, err = f.WriteAt([]byte("synced"), 0)
	check(t, errors.Join(err, f.Sync()))
	if _, err := m.PowerCut(nil).Size("/f"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("an unsynced name survived: %v", err)
	}
	_, err = f.WriteAt(bytes.Repeat([]byte{'x'}, 4*SectorSize), 6)
	check(t, errors.Join(err, m.SyncDir("/")))
	if data, err := ReadFile(m.Clone().PowerCut(nil), "/f"); string(data) != "synced" {
		t.Fatalf("got %q, %v", data, err)
	}
	reordered := false
	for seed := range uint64(50) {
		data, err := ReadFile(m.PowerCut(rand.New(rand.NewPCG(seed, 0))), "/f")
		if !bytes.HasPrefix(data, []byte("synced")) {
			t.Fatalf("seed %d: got %q, %v", seed, data, err)
		}
		reordered = reordered || bytes.Contains(data, []byte("\x00x"))
	}
	if !reordered {
		t.Error("no cut kept a sector after a lost one")
	}
}

func TestWriteFileIsAtomicWhereverItFails(t *testing.T) {
	for n, done := 1, false; !done; n++ {
		m := NewMem()
		check(t, WriteFile(m, "/f", []byte("old")))
		disk := NewFaulty(m)
		disk.Inject(FailNth(n, syscall.ENOSPC))
		err := WriteFile(disk, "/f", []byte("newer"))
		if done = err == nil; !done && IsFull(err) == errors.Is(err, ErrSync) {
			t.Errorf("%v should be either a full disk or a failed fsync", err)
		}
		for seed := range uint64(20) {
			data, err := ReadFile(m.PowerCut(rand.New(rand.NewPCG(seed, 0))), "/f")
			if string(data) != "newer" && (done || string(data) != "old") {
				t.Fatalf("operation %d: got %q, %v", n, data, err)
			}
		}
	}
}

func TestSendToSendsARangeAndNoticesAShortFile(t *testing.T) {
	data := []byte(strings.Repeat("0123456789", 1<<20)) // More than a socket holds.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	for name, fsys := range map[string]FS{t.TempDir() + "/f": OS{}, "/f": NewMem()} {
		check(t, WriteFile(fsys, name, data))
		f, err := fsys.Open(name)
		check(t, err)
		client, err := net.Dial("tcp", listener.Addr().String())
		check(t, err)
		server, err := listener.Accept()
		check(t, err)
		result := make(chan error)
		go func() {
			_, err := f.SendTo(server, 3, 4)
			if err == nil {
				_, err = f.SendTo(server, 7, int64(len(data)))
			}
			result <- errors.Join(err, server.Close())
		}()
		got, err := io.ReadAll(client)
		if sendErr := <-result; !errors.Is(sendErr, io.ErrUnexpectedEOF) || !bytes.Equal(got, data[3:]) {
			t.Errorf("%T sent %d bytes with error %v", fsys, len(got), sendErr)
		}
		check(t, errors.Join(err, client.Close(), f.Close()))
	}
}

func TestAFolderIsRenamedWithItsFilesAndReplacesNothing(t *testing.T) {
	for root, fsys := range map[string]FS{t.TempDir(): OS{}, "": NewMem()} {
		check(t, errors.Join(fsys.MkdirAll(root+"/a"), fsys.MkdirAll(root+"/b")))
		check(t, errors.Join(WriteFile(fsys, root+"/a/f", []byte("kept")), WriteFile(fsys, root+"/f", nil)))
		for _, taken := range []string{"/b", "/f"} {
			if fsys.Rename(root+"/a", root+taken) == nil {
				t.Errorf("%T replaced %s", fsys, taken)
			}
		}
		check(t, errors.Join(fsys.Rename(root+"/a", root+"/c"), fsys.SyncDir(root+"/")))
		if m, ok := fsys.(*Mem); ok {
			fsys = m.PowerCut(nil)
		}
		names, err := fsys.List(root + "/")
		check(t, err)
		if data, err := ReadFile(fsys, root+"/c/f"); string(data) != "kept" || strings.Join(names, " ") != "b c f" {
			t.Errorf("%T holds %v, and the file gives %q, %v", fsys, names, data, err)
		}
	}
}

func TestASeedRepeatsAPowerCut(t *testing.T) {
	m := NewMem()
	for name := range strings.SplitSeq("abcdefghijklmnop", "") {
		f, err := m.Create("/" + name)
		check(t, err)
		_, err = f.WriteAt(bytes.Repeat([]byte(name), 3*SectorSize), 0)
		check(t, err)
	}
	outcome := func() (all string) {
		cut := m.Clone().PowerCut(rand.New(rand.NewPCG(1, 0)))
		names, err := cut.List("/")
		check(t, err)
		for _, name := range names {
			data, err := ReadFile(cut, name)
			check(t, err)
			all += name + string(data)
		}
		return all
	}
	if first := outcome(); first == "" || first != outcome() {
		t.Error("one seed gave two disks, or an empty one")
	}
}
