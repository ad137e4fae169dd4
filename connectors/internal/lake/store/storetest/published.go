package storetest

import (
	"errors"
	"io"
	"io/fs"
	"maps"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// wantListed checks that the store lists what readers see, which is count files.
func (s suite) wantListed(count int) map[string][]byte {
	s.Helper()
	seen, err := s.table.Files()
	s.must(err)
	sizes, err := s.store.Files(s.Context())
	s.must(err)
	if len(seen) != count || !maps.EqualFunc(sizes, seen, func(size int64, data []byte) bool { return size == int64(len(data)) }) {
		s.Fatalf("Files = %v, and readers see %q; want the same %d", sizes, seen, count)
	}
	return seen
}

func (s suite) listsAndReadsFiles() {
	const nested = "dt=2026-01-01/k=a%2Fb c+é/part"
	s.wantListed(0)
	s.must(s.store.Create(s.Context(), "f/a", []byte("an object")))
	s.stage(1, "unpublished")
	s.must(s.store.Publish(s.Context(), s.stage(1, "top", nested)))
	want := s.wantListed(2)[nested]
	for _, offset := range []int{0, 1, len(want) - 1} {
		file, err := s.store.Open(s.Context(), nested, int64(offset))
		s.must(err)
		got, err := io.ReadAll(file)
		if s.must(errors.Join(err, file.Close())); string(got) != string(want[offset:]) {
			s.Errorf("from offset %d, read %q; want %q", offset, got, want[offset:])
		}
	}
	if _, err := s.store.Open(s.Context(), "unpublished", 0); !errors.Is(err, fs.ErrNotExist) {
		s.Errorf("Open of a staged file = %v; want fs.ErrNotExist", err)
	}
}

func (s suite) removes() {
	files := s.stage(1, "d/a", "d/b", "e/c")
	s.must(s.store.Publish(s.Context(), files))
	s.race(func(_ int, own store.Store) {
		if err := own.Remove(s.Context(), []string{"d/a", "e/c", "never/there"}); err != nil {
			s.Error(err)
		}
	})
	// A publisher that was paused must not bring a removed file back.
	if _, missing := errors.AsType[*store.MissingError](s.store.Publish(s.Context(), files)); !missing {
		s.Error("publishing a removed file again did not report it missing")
	}
	if _, kept := s.wantListed(1)["d/b"]; !kept {
		s.Error("the wrong file was removed")
	}
}

func (s suite) marks() {
	s.must(s.store.Publish(s.Context(), s.stage(1, "d/taken")))
	s.race(func(_ int, own store.Store) {
		if err := own.Mark(s.Context(), []string{"d/_SUCCESS", "new/folder/_SUCCESS", "d/taken"}); err != nil {
			s.Error(err)
		}
	})
	if seen := s.wantListed(3); len(seen["d/_SUCCESS"]) != 0 || len(seen["d/taken"]) == 0 {
		s.Errorf("readers see %q", seen)
	}
}
