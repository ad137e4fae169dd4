package main

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/logchute/logchute/connect"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"logchute": main, "lines-plugin": linesPlugin})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Setenv("LOGCHUTE_HTTP", "off") // No script may take the usual port, or ask whatever has it.
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "until": until, "capture": capture, "long-line": longLine},
	})
}

// exits CODE COMMAND... runs a command that must end with that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v; want exit status %s", err, args[0])
	}
}

// until TEXT COMMAND... runs a command again and again until it prints the text.
func until(ts *testscript.TestScript, _ bool, args []string) {
	poll, giveUp := time.Tick(20*time.Millisecond), time.After(time.Minute)
	for ts.Exec(args[1], args[2:]...) != nil || !strings.Contains(ts.ReadFile("stdout"), args[0]) {
		select {
		case <-poll:
		case <-giveUp:
			ts.Fatalf("never printed %q", args[0])
		}
	}
}

// capture NAME PATTERN sets a variable to the last group of a match in what was last printed.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("nothing matches %s", args[1])
	}
	ts.Setenv(args[0], match[len(match)-1])
}

// long-line prints three JSON lines, of which the second is 2 MiB long.
func longLine(ts *testscript.TestScript, _ bool, _ []string) {
	_, err := ts.Stdout().Write([]byte(`{"n":1}` + "\n" + `{"n":2,"text":"` + strings.Repeat("x", 2<<20) + `"}` + "\n" + `{"n":3}` + "\n"))
	ts.Check(err)
}

func TestProgressCountsBothTheSourcesAndTheSinksBacklog(t *testing.T) {
	status := connect.Status{
		Sources: []connect.SourceStatus{{Progress: 500, Size: 1000}},
		Sinks:   []connect.SinkStatus{{Read: 1_000_000, Lag: 1_000_000, Landed: 1200}},
	}
	want := "██████░░░░░░░░░░░░░░░░░░  25%  1,000,000 read  500,000/s  1,200 landed"
	if got := progressLine(status, 2*time.Second, 80); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := progressLine(status, 2*time.Second, 10); got != "██████░░░" {
		t.Errorf("on a narrow terminal, got %s", got)
	}
}
