package api

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestANoticeCountsOnlyWhileItsProcessRuns(t *testing.T) {
	dir := t.TempDir()
	path, tokenPath := filepath.Join(dir, noticeFile), filepath.Join(dir, TokenFile)
	write := func(path, text string) {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	wantNone := func(when string) {
		if notice, err := Find(dir); notice != nil || err != nil {
			t.Errorf("%s: found %+v, %v", when, notice, err)
		}
	}
	wantNone("at first")
	write(path, `{"version":1,"pid":1,"url":"http://127.0.0.1:1"}`)
	write(tokenPath, "stale")
	wantNone("after a crash")

	withdraw, err := Post(t.Context(), dir, "http://127.0.0.1:2", "fresh")
	if err != nil {
		t.Fatal(err)
	}
	if notice, err := Find(dir); err != nil || *notice != (Notice{1, os.Getpid(), "http://127.0.0.1:2", "fresh"}) {
		t.Errorf("found %+v, %v", notice, err)
	}
	if info, err := os.Stat(tokenPath); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the token's file: %v, %v", info, err)
	}
	write(path, `{"version":2}`)
	if _, err := Find(dir); err == nil || !strings.Contains(err.Error(), "newer logchute") {
		t.Errorf("of a newer notice: %v", err)
	}

	if err := withdraw(); err != nil {
		t.Fatal(err)
	}
	wantNone("after a stop")
	if _, err := os.Stat(tokenPath); err == nil {
		t.Error("the token outlives its process")
	}
}
