// Package storetest holds what tests of stores, and of the code above them,
// share: the conformance suite, a store in memory, and a wrapper for injecting
// faults. Only tests import it.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

const racers = 16

// Table is a table under test, with the view that its users have of it.
type Table interface {
	// Open returns another connection to the table.
	Open(ctx context.Context) (store.Store, error)
	// Files returns the contents of what readers see, by path.
	Files() (map[string][]byte, error)
	// Remove deletes a published file.
	Remove(path string) error
}

// Conform checks the contract of [store.Store], each part on an empty table.
func Conform(t *testing.T, newTable func(*testing.T) Table) {
	for name, test := range map[string]func(suite){
		"an object is created once":                   suite.createsOnce,
		"one of many racing creators wins":            suite.oneCreatorWins,
		"a listing shows one whole folder":            suite.listsAFolder,
		"a deleted name can be taken again":           suite.deletes,
		"a staged file is unseen until published":     suite.stagesUnseen,
		"publishing may be repeated and may race":     suite.publishesOnce,
		"discarding spares published files":           suite.discardsOnlyStaged,
		"a missing file is named and the rest go in":  suite.namesMissingFiles,
		"publishing never overwrites":                 suite.neverOverwrites,
		"a failed write leaves nothing that is stuck": suite.failedWrite,
		"published files are listed and read":         suite.listsAndReadsFiles,
		"removing may be repeated and may race":       suite.removes,
		"a mark is empty and overwrites nothing":      suite.marks,
		"a done context stops a call":                 suite.honoursContext,
	} {
		t.Run(name, func(t *testing.T) {
			s := suite{T: t, table: newTable(t)}
			s.store = s.open()
			test(s)
		})
	}
}

type suite struct {
	*testing.T
	table Table
	store store.Store
}

func (s suite) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) open() store.Store {
	opened, err := s.table.Open(s.Context())
	s.must(err)
	s.Cleanup(func() { s.must(opened.Close()) })
	return opened
}

// race runs call on many connections at once.
func (s suite) race(call func(i int, own store.Store)) {
	var group sync.WaitGroup
	start := make(chan struct{})
	for i := range racers {
		own := s.open()
		group.Go(func() {
			<-start
			call(i, own)
		})
	}
	close(start)
	group.Wait()
}

// stage makes files that hold their own path, then the owner.
func (s suite) stage(owner int64, paths ...string) []store.File {
	s.Helper()
	handles, err := s.store.Stage(s.Context(), owner, paths, func(i int, w io.Writer) error {
		_, err := fmt.Fprintf(w, "%s %d", paths[i], owner)
		return err
	})
	s.must(err)
	files := make([]store.File, len(paths))
	for i, path := range paths {
		files[i] = store.File{Path: path, Handle: handles[i]}
	}
	return files
}

func (s suite) wantPublished(owner int64, files ...store.File) {
	s.Helper()
	want := map[string][]byte{}
	for _, file := range files {
		want[file.Path] = fmt.Appendf(nil, "%s %d", file.Path, owner)
	}
	got, err := s.table.Files()
	s.must(err)
	if !maps.EqualFunc(got, want, bytes.Equal) {
		s.Fatalf("readers see %q; want %q", got, want)
	}
}

func (s suite) wantStaged(owner int64, files ...store.File) {
	s.Helper()
	got, err := s.open().Staged(s.Context())
	s.must(err)
	for _, file := range files {
		if !slices.Contains(got, store.Staged{Owner: owner, Handle: file.Handle}) {
			s.Fatalf("%v is not among the staged files %v", file, got)
		}
	}
	if len(got) != len(files) {
		s.Fatalf("staged files are %v; want only %v", got, files)
	}
}

func (s suite) createsOnce() {
	if _, err := s.store.Read(s.Context(), "f/a"); !errors.Is(err, fs.ErrNotExist) {
		s.Fatalf("Read of an absent object = %v", err)
	}
	for name, data := range map[string]string{"f/a": "first", "f/empty": ""} {
		s.must(s.store.Create(s.Context(), name, []byte(data)))
		if err := s.store.Create(s.Context(), name, []byte("second")); !errors.Is(err, fs.ErrExist) {
			s.Fatalf("second Create of %s = %v", name, err)
		}
		if got, err := s.open().Read(s.Context(), name); err != nil || string(got) != data {
			s.Fatalf("Read(%s) = %q, %v; want %q", name, got, err, data)
		}
	}
}

func (s suite) oneCreatorWins() {
	for round := range 5 {
		name := fmt.Sprintf("f/%d", round)
		content := func(i int) []byte { return bytes.Repeat([]byte{byte('a' + i)}, 64<<10) }
		var results, readErrs [racers]error
		var read [racers][]byte
		s.race(func(i int, own store.Store) {
			results[i] = own.Create(s.Context(), name, content(i))
			read[i], readErrs[i] = own.Read(s.Context(), name)
		})
		s.must(errors.Join(readErrs[:]...))
		winner := slices.Index(results[:], nil)
		for i, err := range results {
			if i != winner && !errors.Is(err, fs.ErrExist) || winner < 0 {
				s.Fatalf("racing creators got %v; want one nil, and fs.ErrExist for the rest", results)
			}
			if !bytes.Equal(read[i], content(winner)) {
				s.Fatalf("racer %d did not read the whole object of the winner, %d", i, winner)
			}
		}
	}
}

func (s suite) listsAFolder() {
	if got, err := s.store.List(s.Context(), "f"); err != nil || len(got) != 0 {
		s.Fatalf("List of an absent folder = %v, %v", got, err)
	}
	for _, name := range []string{"f/1.json", "f/1.done", "f/2.json", "ff/3.json"} {
		s.must(s.store.Create(s.Context(), name, nil))
	}
	got, err := s.open().List(s.Context(), "f")
	slices.Sort(got)
	if want := []string{"1.done", "1.json", "2.json"}; err != nil || !slices.Equal(got, want) {
		s.Fatalf("List = %v, %v; want %v", got, err, want)
	}
	s.wantPublished(0)
	s.wantStaged(0)
}

func (s suite) deletes() {
	s.must(s.store.Create(s.Context(), "f/a", nil))
	s.must(s.store.Create(s.Context(), "f/b", nil))
	s.must(s.store.Delete(s.Context(), []string{"f/absent", "f/a"}))
	if got, err := s.store.List(s.Context(), "f"); err != nil || !slices.Equal(got, []string{"b"}) {
		s.Fatalf("List after Delete = %v, %v", got, err)
	}
	s.must(s.store.Create(s.Context(), "f/a", nil))
}

func (s suite) stagesUnseen() {
	files := s.stage(7, "top.parquet", "dt=2026-01-01/k=a%2Fb é+/x.parquet", "k="+strings.Repeat("v", 253)+"/y.parquet")
	s.wantPublished(7)
	s.wantStaged(7, files...)
	s.must(s.open().Publish(s.Context(), files))
	s.wantPublished(7, files...)
	s.wantStaged(7)
}

func (s suite) publishesOnce() {
	files := s.stage(1, "a/1", "a/2", "b/c/3", "4")
	s.must(s.store.Publish(s.Context(), files[1:2]))
	var results [racers]error
	s.race(func(i int, own store.Store) { results[i] = own.Publish(s.Context(), files) })
	s.must(errors.Join(results[:]...))
	s.must(s.store.Publish(s.Context(), files))
	s.wantPublished(1, files...)
	s.wantStaged(1)
}

func (s suite) discardsOnlyStaged() {
	files := s.stage(1, "published", "discarded", "kept")
	s.must(s.store.Publish(s.Context(), files[:1]))
	for range 2 {
		s.must(s.open().Discard(s.Context(), []store.Handle{files[0].Handle, files[1].Handle}))
	}
	s.wantPublished(1, files[0])
	s.wantStaged(1, files[2])
}

func (s suite) namesMissingFiles() {
	files := s.stage(1, "discarded", "removed", "sound")
	s.must(s.store.Discard(s.Context(), []store.Handle{files[0].Handle}))
	s.must(s.store.Publish(s.Context(), files[1:2]))
	s.must(s.table.Remove("removed"))
	err := s.store.Publish(s.Context(), files)
	if missing, ok := errors.AsType[*store.MissingError](err); !ok || !slices.Equal(missing.Files, files[:2]) {
		s.Fatalf("Publish = %v; want %v missing", err, files[:2])
	}
	s.wantPublished(1, files[2])
}

func (s suite) neverOverwrites() {
	first, second := s.stage(1, "a/x"), s.stage(2, "a/x")
	s.must(s.store.Publish(s.Context(), first))
	if err := s.store.Publish(s.Context(), second); err == nil {
		s.Fatal("a second file was published to a path that was taken")
	}
	s.wantPublished(1, first...)
}

func (s suite) failedWrite() {
	broken := errors.New("broken")
	_, err := s.store.Stage(s.Context(), 3, []string{"a", "b"}, func(i int, w io.Writer) error {
		if _, err := io.WriteString(w, "half"); err != nil || i == 0 {
			return err
		}
		return broken
	})
	if !errors.Is(err, broken) {
		s.Fatalf("Stage = %v; want the error of write", err)
	}
	left, err := s.store.Staged(s.Context())
	s.must(err)
	for _, file := range left {
		s.must(s.store.Discard(s.Context(), []store.Handle{file.Handle}))
	}
	s.wantStaged(3)
	s.wantPublished(3)
}

func (s suite) honoursContext() {
	files := s.stage(1, "a")
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, readErr := s.store.Read(ctx, "f/a")
	_, listErr := s.store.List(ctx, "f")
	_, stageErr := s.store.Stage(ctx, 1, []string{"b"}, func(int, io.Writer) error { return nil })
	_, stagedErr := s.store.Staged(ctx)
	for i, err := range []error{
		s.store.Create(ctx, "f/a", nil), readErr, listErr, s.store.Delete(ctx, []string{"f/a"}),
		stageErr, stagedErr, s.store.Publish(ctx, files), s.store.Discard(ctx, []store.Handle{files[0].Handle}),
	} {
		if !errors.Is(err, context.Canceled) {
			s.Errorf("call %d with a cancelled context = %v", i, err)
		}
	}
}
