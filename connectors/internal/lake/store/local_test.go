package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openLocal(t *testing.T) *Local {
	s, err := OpenLocal(t.TempDir())
	must(t, err)
	return s
}

func stage(t *testing.T, s *Local, paths ...string) ([]File, error) {
	handles, err := s.Stage(t.Context(), 1, paths, func(_ int, w io.Writer) error {
		_, err := io.WriteString(w, "data")
		return err
	})
	files := make([]File, len(handles))
	for i, handle := range handles {
		files[i] = File{Path: paths[i], Handle: handle}
	}
	return files, err
}

// wantSyncs checks how often call syncs each folder, and the files in each.
func wantSyncs(t *testing.T, s *Local, want map[string]int, call func()) {
	t.Helper()
	var mu sync.Mutex
	got := map[string]int{}
	s.fsync = func(file *os.File) error {
		name, _ := filepath.Rel(s.root, file.Name())
		info, err := file.Stat()
		if err == nil && !info.IsDir() {
			name = filepath.Dir(name) + "/*"
		}
		mu.Lock()
		defer mu.Unlock()
		got[name]++
		return err
	}
	call()
	if !maps.Equal(got, want) {
		t.Errorf("synced %v; want %v", got, want)
	}
}

func TestEachFileAndFolderOfACommitIsSyncedOnce(t *testing.T) {
	s := openLocal(t)
	var paths []string
	for i := range 600 {
		paths = append(paths, fmt.Sprintf("dt=1/k=%d/%d", i%2, i))
	}
	var files []File
	wantSyncs(t, s, map[string]int{"_logchute/staged/*": 600, "_logchute/staged": 1}, func() {
		var err error
		files, err = stage(t, s, paths...)
		must(t, err)
	})
	// The second round stands for a writer that finishes after one that died
	// between its renames and its syncs.
	for range 2 {
		wantSyncs(t, s, map[string]int{".": 1, "dt=1": 1, "dt=1/k=0": 1, "dt=1/k=1": 1}, func() {
			must(t, s.Publish(t.Context(), files))
		})
	}
}

func TestAnObjectIsDurableBeforeAnyoneActsOnIt(t *testing.T) {
	s := openLocal(t)
	wantSyncs(t, s, map[string]int{"_logchute": 1, "_logchute/tmp/*": 1, "_logchute/f": 1}, func() {
		must(t, s.Create(t.Context(), "f/a", nil))
	})
	wantSyncs(t, s, map[string]int{"_logchute/tmp/*": 1, "_logchute/f": 1}, func() {
		if err := s.Create(t.Context(), "f/a", nil); !errors.Is(err, fs.ErrExist) {
			t.Fatal(err)
		}
	})
	wantSyncs(t, s, map[string]int{"_logchute/f": 1}, func() {
		_, err := s.Read(t.Context(), "f/a")
		must(t, err)
	})
}

func TestAFullDiskIsRetriableAndKeepsNothing(t *testing.T) {
	s := openLocal(t)
	s.fsync = func(file *os.File) error { return &fs.PathError{Op: "sync", Path: file.Name(), Err: syscall.ENOSPC} }
	_, stageErr := stage(t, s, "a", "b", "c")
	for _, err := range []error{stageErr, s.Create(t.Context(), "f/a", nil)} {
		if !errors.Is(err, syscall.ENOSPC) || sdk.IsPermanent(err) {
			t.Errorf("got %v; want a retriable error for the full disk", err)
		}
	}
	for _, dir := range []string{s.staged, s.temporary, filepath.Join(s.ledger, "f")} {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("%s holds %v, %v", dir, left, err)
		}
	}
}

func TestWhatWaitingCannotCureIsPermanent(t *testing.T) {
	for _, code := range []syscall.Errno{syscall.EACCES, syscall.EPERM, syscall.EROFS, syscall.ENOTSUP, syscall.EXDEV} {
		err := explain(&fs.PathError{Op: "mkdir", Path: "/out", Err: code})
		if !sdk.IsPermanent(err) || !strings.Contains(err.Error(), "/out: "+code.Error()) {
			t.Errorf("got %v; want a permanent error with the path and the cause", err)
		}
	}
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	must(t, os.WriteFile(file, nil, 0o666))
	must(t, os.Symlink(filepath.Join(dir, "nowhere", "at", "all"), link))
	for _, root := range []string{file, filepath.Join(file, "table"), link} {
		if _, err := OpenLocal(root); !sdk.IsPermanent(err) || !strings.Contains(err.Error(), dir) {
			t.Errorf("OpenLocal(%s) = %v; want a permanent error that names the path", root, err)
		}
	}
}

func TestNothingIsPublishedOutsideTheTable(t *testing.T) {
	s := openLocal(t)
	files, err := stage(t, s, "../outside")
	must(t, err)
	for _, file := range []File{files[0], {Path: "inside", Handle: "1-/../../../x.staged"}} {
		if err := s.Publish(t.Context(), []File{file}); !sdk.IsPermanent(err) {
			t.Errorf("Publish(%v) = %v; want a permanent error", file, err)
		}
	}
}

func TestOpeningRemovesOldTemporaryFilesButNoStagedOne(t *testing.T) {
	s := openLocal(t)
	files, err := stage(t, s, "a")
	must(t, err)
	old, fresh := filepath.Join(s.temporary, "old"), filepath.Join(s.temporary, "fresh")
	staged := filepath.Join(s.staged, string(files[0].Handle))
	must(t, errors.Join(os.WriteFile(old, nil, 0o666), os.WriteFile(fresh, nil, 0o666)))
	past := time.Now().Add(-2 * temporaryLifetime)
	must(t, errors.Join(os.Chtimes(old, past, past), os.Chtimes(staged, past, past)))
	_, err = OpenLocal(s.root)
	must(t, err)
	for path, kept := range map[string]bool{old: false, fresh: true, staged: true} {
		if _, err := os.Stat(path); (err == nil) != kept {
			t.Errorf("Stat(%s) = %v; want kept = %v", path, err, kept)
		}
	}
}
