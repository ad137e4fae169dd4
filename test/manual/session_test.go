package manual

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEverySessionRuns(t *testing.T) {
	t.Parallel()
	runSessions(t, func(p page) bool { return !p.needsMake() })
}

// needsMake picks the sessions that take more than Go and a shell.
func (p page) needsMake() bool {
	return slices.ContainsFunc(p.blocks, func(b block) bool {
		script, _ := b.split()
		return b.note == "run" && strings.Contains("\n"+script, "\nmake")
	})
}

func runSessions(t *testing.T, picked func(page) bool) {
	ran := false
	for _, p := range pages(t) {
		if !picked(p) || !slices.ContainsFunc(p.blocks, block.inSession) {
			continue
		}
		ran = true
		t.Run(p.path, func(t *testing.T) {
			t.Parallel()
			s := session{t: t, dir: t.TempDir(), scratch: t.TempDir()}
			for _, b := range p.blocks {
				if err := s.follow(b); err != nil {
					t.Fatalf("%s: %v", b, err)
				}
			}
		})
	}
	if !ran {
		t.Error("no page has a session")
	}
}

func (b block) inSession() bool {
	return slices.Contains([]string{"run", "file", "edit", "output"}, b.note)
}

// session is a reader who follows one page in one terminal.
type session struct {
	t *testing.T
	// dir is the working folder, and scratch holds the shell's state between blocks.
	dir, scratch string
	printed      string
}

func (s *session) follow(b block) error {
	switch b.note {
	case "run":
		return s.run(b)
	case "output":
		return s.shows(b.text)
	case "file":
		path := filepath.Join(s.dir, b.detail)
		return errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(b.text), 0o600))
	case "edit":
		return edit(filepath.Join(s.dir, b.detail), b.text)
	}
	return nil
}

func (s *session) run(b block) error {
	const keepState = `[ ! -e "$STATE/env" ] || . "$STATE/env"; trap 'export -p >"$STATE/env"; printf %s "$PWD" >"$STATE/dir"' EXIT` + "\n"
	script, output := b.split()
	if b.detail == "in the clone" {
		s.dir = clone
	} else if b.detail != "" && b.detail != "fails" {
		return fmt.Errorf("run takes `fails` or `in the clone`, and not %q", b.detail)
	}
	shell := exec.CommandContext(s.t.Context(), "bash", "-e", "-o", "pipefail", "-c", keepState+script)
	bin := filepath.Dir(binary)
	shell.Dir = s.dir
	shell.Env = append(os.Environ(), "STATE="+s.scratch, "TMPDIR="+s.scratch, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"))
	printed, err := shell.CombinedOutput()
	if s.printed = string(printed); (err != nil) != (b.detail == "fails") {
		return fmt.Errorf("it ended with the error %v:\n%s", err, printed) //nolint:errorlint // It may be nil.
	}
	dir, err := os.ReadFile(filepath.Join(s.scratch, "dir"))
	s.dir = string(dir)
	return errors.Join(err, s.shows(output))
}

// varying matches what differs between runs: times, durations, sizes, and the random part of a file's name.
var varying = regexp.MustCompile(`\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.Z+-]*|\b[\d.]+ ?(ms|s|B|KiB|MiB)\b|-[a-z2-7]{16}\b`)

// shows wants the lines among those that the last block printed, in order.
func (s *session) shows(lines string) error {
	rest := tidyLines(varying.ReplaceAllString(s.printed, "*"))
	for _, line := range tidyLines(varying.ReplaceAllString(lines, "*")) {
		at := slices.Index(rest, line)
		if at < 0 {
			return fmt.Errorf("the page shows\n%s\nbut it printed\n%s", line, s.printed)
		}
		rest = rest[at+1:]
	}
	return nil
}

// edit applies a diff whose hunks are parted by @@ and have no line numbers.
func edit(path, diff string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := string(content)
	for hunk := range strings.SplitSeq(diff, "@@\n") {
		var before, after string
		for line := range strings.Lines(hunk) {
			if line[0] != '+' {
				before += line[1:]
			}
			if line[0] != '-' {
				after += line[1:]
			}
		}
		if n := strings.Count(text, before); n != 1 {
			return fmt.Errorf("%s has these lines %d times:\n%s", path, n, before)
		}
		text = strings.Replace(text, before, after, 1)
	}
	return os.WriteFile(path, []byte(text), 0o600)
}
