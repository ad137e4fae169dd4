package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

func splitsOf(t testing.TB, s *source) []sdk.Split {
	t.Helper()
	splits, err := s.Splits(t.Context())
	must(t, err)
	return splits
}

func expectIDs(t *testing.T, s *source, want ...string) {
	t.Helper()
	var got []string
	for _, split := range splitsOf(t, s) {
		got = append(got, split.ID)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%q listed %q, want %q", s.patterns, got, want)
	}
}

func TestPatternsListEachRegularFileOnceInOrder(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, "my [project] {1,2}*")
	for _, name := range []string{
		"a.jsonl", "logs/b.jsonl", "logs/a.jsonl", "logs/deep/er/c.jsonl", "logs/folder.jsonl/x", "export [1].json",
		"logs/.a.jsonl", ".git/d.jsonl", ".logchute/e.jsonl", "out/_logchute/f.jsonl", "../beside/g.jsonl",
	} {
		writeFile(t, filepath.Join(dir, name), "{}\n")
	}
	must(t, syscall.Mkfifo(filepath.Join(dir, "logs/pipe.jsonl"), 0o600))
	must(t, os.Symlink("..", filepath.Join(dir, "logs/up")))
	must(t, os.Symlink("nowhere", filepath.Join(dir, "logs/dangling.jsonl")))
	beside := filepath.Join(root, "beside")

	for _, test := range []struct{ paths, want []string }{
		{[]string{"**/*.jsonl"}, []string{"a.jsonl", "logs/a.jsonl", "logs/b.jsonl", "logs/deep/er/c.jsonl"}},
		{[]string{"logs/b.jsonl", "./logs//*.jsonl", "{logs,none}/?.jsonl"}, []string{"logs/a.jsonl", "logs/b.jsonl"}},
		{[]string{"export [1].json"}, []string{"export [1].json"}},
		{[]string{"logs/.*.jsonl", ".*/*.jsonl", "*/_logchute/*", "*/*/f.jsonl"}, []string{".git/d.jsonl", "logs/.a.jsonl"}},
		{[]string{beside + "/*"}, []string{beside + "/g.jsonl"}},
		{[]string{beside + "/*", "../beside/*"}, []string{"../beside/g.jsonl"}},
		{[]string{"none/*.jsonl", "none.jsonl", "logs", "a.jsonl/*"}, nil},
	} {
		expectIDs(t, sourceIn(t, dir, test.paths...), test.want...)
	}
}

func TestALinkIsReadUnlessItsTargetIsListedToo(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "logs/day1.jsonl"), "{}\n")
	must(t, os.Symlink("day1.jsonl", filepath.Join(dir, "logs/current.jsonl")))
	must(t, os.Symlink("logs", filepath.Join(dir, "alias")))
	expectIDs(t, sourceIn(t, dir, "alias/current.jsonl"), "alias/current.jsonl")
	expectIDs(t, sourceIn(t, dir, "*/*.jsonl"), "logs/day1.jsonl")
}

func TestWhatCannotBeLookedIntoFailsAloneWhenOpened(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "good.jsonl"), "{}\n")
	// A link to itself is unreadable even to root.
	for _, name := range []string{"bad.jsonl", "folder"} {
		must(t, os.Symlink(name, filepath.Join(dir, name)))
	}
	s := sourceIn(t, dir, "*.jsonl", "folder/*.jsonl")
	expectIDs(t, s, "bad.jsonl", "folder", "good.jsonl")
	for _, split := range splitsOf(t, s)[:2] {
		if _, err := s.Open(t.Context(), sdk.SourceTask{Split: split}); !sdk.IsPermanent(err) || !strings.Contains(err.Error(), split.ID) {
			t.Errorf("opening %s gave %v", split.ID, err)
		}
	}
}

func TestAFileAppearsLaterAndItsVersionFollowsEachChange(t *testing.T) {
	f := follow(t, "a.jsonl", "")
	must(t, os.Remove(f.path))
	expectIDs(t, f.source)

	then := time.Unix(1_700_000_000, 0)
	seen := map[string]bool{}
	for i, change := range []func(){
		func() { f.write("{}\n") },
		func() { f.append("{}\n") },
		func() { then = then.Add(time.Second) },
		func() { must(t, os.Chmod(f.path, 0o640)) },
		func() {
			writeFile(t, f.path+".new", "[]\n[]\n")
			must(t, errors.Join(os.Chmod(f.path+".new", 0o640), os.Rename(f.path+".new", f.path)))
		},
	} {
		change()
		must(t, os.Chtimes(f.path, then, then))
		version := splitsOf(t, f.source)[0].Version
		if seen[version] || splitsOf(t, f.source)[0].Version != version {
			t.Errorf("change %d gave the version %s after %v", i, version, seen)
		}
		seen[version] = true
	}
}

func TestListingAndReadingStopWhenCancelled(t *testing.T) {
	f := follow(t, "a.jsonl", "{}\n")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, listErr := f.source.Splits(ctx)
	_, readErr := f.open().Read(ctx)
	if !errors.Is(listErr, context.Canceled) || !errors.Is(readErr, context.Canceled) {
		t.Errorf("got %v and %v", listErr, readErr)
	}
}

func TestEachHopelessPatternIsBlamed(t *testing.T) {
	_, err := Connector().New(sdk.Config{Values: []byte(`{"paths":["ok/*", "a[", "logs/", "~/a", "s3://b/a"]}`)})
	for _, want := range []string{`["1"]: "a[" is not a glob`, `["2"]: "logs/" is a folder`, `["3"]: "~/a" starts with ~`, `["4"]: "s3://b/a" is a URL`} {
		if _, blamed := errors.AsType[*sdk.OptionError](err); !blamed || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSizeAndProgressCountBytes(t *testing.T) {
	f := follow(t, "a.jsonl", "1\n")
	f.expect("1")
	f.append("22\nhalf")
	batch, err := f.open().Read(t.Context())
	must(t, err)
	if size := splitsOf(t, f.source)[0].Size; size != 9 || batch.Progress != 5 {
		t.Errorf("got progress %d of %d", batch.Progress, size)
	}
}
