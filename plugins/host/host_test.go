package host_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/host"
	"github.com/logchute/logchute/plugins/sdk"
)

// shortTimeout leaves a loaded machine time to start a plugin.
const shortTimeout = 8 * time.Second

func signal(t *testing.T, name, pid string) {
	t.Helper()
	check(t, exec.Command("sh", "-c", "kill -s "+name+" "+pid).Run())
}

func TestAProgramThatIsNoPluginIsToldWhatIsWrong(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ mode, text, want string }{
		{"755", "#!/bin/sh\necho Hello; sleep 600", `plugin script printed "Hello" in place of its handshake`},
		{"755", "#!/bin/sh\nyes | tr -d '\\n'", `printed "yyyyyy`},
		{"755", "#!/bin/sh\necho \"1|2|unix|$PLUGIN_UNIX_SOCKET_DIR/a|grpc\"; sleep 600", "speaks version 2 of the plugin protocol, and this Logchute version 1"},
		{"755", "#!/bin/sh\necho '1|1|tcp|127.0.0.1:0|grpc'; sleep 600", "it must use a Unix socket"},
		{"755", "#!/bin/sh\necho \"1|1|unix|$PLUGIN_UNIX_SOCKET_DIR/a|grpc\"; sleep 600", "broke the plugin protocol"},
		{"755", "#!/bin/sh\necho no module named x >&2; exit 3", "crashed (exit status 3) after printing: no module named x"},
		{"755", "#!/no/such/python\n", "the interpreter that"},
		{"755", "\x01\x02", "is not a program for this machine"},
		{"644", "#!/bin/sh\n", "run chmod +x"},
	} {
		_, err := host.Load(t.Context(), host.Config{Path: script(t, test.mode, test.text)})
		wantError(t, err, test.want)
	}
	_, err := host.Load(t.Context(), host.Config{Path: script(t, "755", "#!/bin/sh\nsleep 600"), Timeout: 50 * time.Millisecond})
	wantError(t, err, "did not start serving within 50ms")
}

func TestACrashFailsItsWritersAndNoOtherConnector(t *testing.T) {
	t.Parallel()
	var log logBuffer
	plugin := load(t, config("sink"))
	sink, bystander := newSink(t, plugin, "{}"), open(t, newSink(t, plugin, "{}"), new(logBuffer))
	writer, sibling := open(t, sink, &log), open(t, sink, &log)
	before := ask(t, writer, "pid")

	_, err := tell(writer, "panic")
	if wantError(t, err, "crashed (exit status 2) after printing: panic: out of cheese"); sdk.IsPermanent(err) || !errors.Is(err, host.ErrCrashed) {
		t.Errorf("%v must be a crash, and tried again", err)
	}
	check(t, writer.Close())
	if after := ask(t, open(t, sink, &log), "pid"); after == before {
		t.Errorf("process %s is still in use", before)
	}
	log.await(t, "restarting the plugin")
	// The new process numbers its writers from 1 again, and has none of this one's records.
	_, err = sibling.Commit(t.Context())
	wantError(t, err, "crashed")
	_, err = bystander.Commit(t.Context())
	check(t, err)
}

func TestACallThatHangsIsEndedWithItsProcess(t *testing.T) {
	t.Parallel()
	cfg := config("sink")
	cfg.Timeout = shortTimeout
	sink := newSink(t, load(t, cfg), "{}")
	writer := open(t, sink, new(logBuffer))
	pid := ask(t, writer, "pid")
	_, err := tell(writer, "hang")
	if wantError(t, err, "hung: Write had not returned after 8s; if it needs longer, raise plugin.timeout"); running(pid) {
		t.Error("the call could still take effect")
	}
	ask(t, open(t, sink, new(logBuffer)), "pid")
}

func openWaiting(t *testing.T, cfg host.Config, log *logBuffer) (sdk.Split, sdk.Reader) {
	connector, _ := load(t, cfg).Source()
	source, err := connector.New(sdk.Config{Values: []byte("{}")})
	check(t, err)
	splits, err := source.Splits(t.Context())
	if check(t, err); splits[0].ID != "caf\xe9" {
		t.Fatalf("got the split %q", splits[0].ID)
	}
	reader, err := source.Open(t.Context(), sdk.SourceTask{Split: splits[0], Log: log.logger()})
	check(t, err)
	return splits[0], reader
}

func TestAFrozenProcessIsNoticedByAReadThatMayWaitForEver(t *testing.T) {
	t.Parallel()
	cfg := config("source")
	cfg.Timeout = shortTimeout
	split, reader := openWaiting(t, cfg, new(logBuffer))
	signal(t, "STOP", split.Version)
	_, err := reader.Read(t.Context())
	wantError(t, err, "hung: it has answered nothing for 8s")
}

func TestACancelledReadReturnsBeforeCloseAndSparesAck(t *testing.T) {
	t.Parallel()
	var log logBuffer
	_, reader := openWaiting(t, config("source"), &log)
	ctx, cancel := context.WithCancel(t.Context())
	read := make(chan error)
	go func() { _, err := reader.Read(ctx); read <- err }()
	log.await(t, "msg=waiting")
	if cancel(); !errors.Is(<-read, context.Canceled) {
		t.Error("the Read did not say that it was cancelled")
	}
	check(t, reader.Ack(t.Context(), nil))
	check(t, reader.Close())
}

func TestAReplyThatMakesNoSenseIsAPermanentError(t *testing.T) {
	t.Parallel()
	_, err := tell(open(t, newSink(t, load(t, config("sink")), "{}"), new(logBuffer)), "reject too much")
	if wantError(t, err, "has a bug: it rejected record 1 of a batch of 1"); !sdk.IsPermanent(err) {
		t.Errorf("%v is not permanent", err)
	}
}

func TestOutputJoinsTheLogWithoutSecrets(t *testing.T) {
	t.Parallel()
	var log logBuffer
	_, err := tell(open(t, newSink(t, load(t, config("sink")), `{"login":{"password":"hunter2"}}`), &log), "talk")
	wantError(t, err, `refused {"login":{"password":"(hidden)"}}`)
	log.await(t, `level=INFO msg=connected plugin=host.test tries=12345678 with="{\"login\":{\"password\":\"(hidden)\"}}"`)
	log.await(t, `level=WARN msg="the plugin printed" plugin=host.test text="on standard output"`)
	eventually(t, "a long line is logged in pieces", func() bool { return strings.Count(log.String(), "text=xxx") == 4 })
}

func TestAPluginGetsOnlyTheVariablesThatItIsGiven(t *testing.T) {
	t.Setenv("AWS_SECRET_ACCESS_KEY", "private")
	cfg := config("sink")
	cfg.Env["REGION"] = "north"
	env := ask(t, open(t, newSink(t, load(t, cfg), "{}"), new(logBuffer)), "env")
	if strings.Contains(env, "AWS_") || !strings.Contains(env, "REGION=north") || !strings.Contains(env, "PATH=") {
		t.Errorf("its variables are %s", env)
	}
}

func TestAChecksumIsComparedAtEveryStart(t *testing.T) {
	t.Parallel()
	cfg := config("sink")
	cfg.Path = script(t, "755", fmt.Sprintf("#!/bin/sh\nexec %q", os.Args[0]))
	var err error
	cfg.SHA256, err = host.Checksum(cfg.Path)
	check(t, err)
	plugin := load(t, cfg)
	sink := newSink(t, plugin, "{}")

	check(t, os.Rename(script(t, "755", "#!/bin/sh\ntouch \"$0.ran\""), cfg.Path))
	plugin.Kill()
	_, err = sink.Open(t.Context(), sdk.SinkTask{})
	wantError(t, err, "not the one in plugin.sha256")
	_, err = host.Load(t.Context(), cfg)
	wantError(t, err, "not the one in plugin.sha256")
	if _, err := os.Stat(cfg.Path + ".ran"); err == nil {
		t.Error("the changed program ran")
	}
}

func TestSignalsLeaveAPluginToCommitAndCloseEndsItsChildren(t *testing.T) {
	t.Parallel()
	plugin := load(t, config("sink"))
	sink := newSink(t, plugin, "{}")
	writer := open(t, sink, new(logBuffer))
	pid, child := ask(t, writer, "pid"), ask(t, writer, "fork")
	signal(t, "INT", pid)
	signal(t, "TERM", pid)
	_, err := writer.Commit(t.Context())
	check(t, err)

	plugin.Close()
	eventually(t, "both are gone", func() bool { return !running(pid) && !running(child) })
	_, err = sink.Open(t.Context(), sdk.SinkTask{})
	wantError(t, err, "was stopped")
}

func TestNothingOutlivesAHostThatIsKilled(t *testing.T) {
	t.Parallel()
	for _, frozen := range []bool{false, true} {
		cmd := exec.CommandContext(t.Context(), os.Args[0])
		cmd.Env = append(os.Environ(), "ROLE=host")
		stdout, err := cmd.StdoutPipe()
		check(t, errors.Join(err, cmd.Start()))
		line, err := bufio.NewReader(stdout).ReadString('\n')
		check(t, err)
		pids := strings.Fields(line)
		if len(pids) != 2 || !running(pids[0]) || !running(pids[1]) {
			t.Fatalf("the host printed %q", line)
		}
		if frozen {
			signal(t, "STOP", pids[0])
		}
		check(t, cmd.Process.Kill())
		wantError(t, cmd.Wait(), "killed")
		eventually(t, "the plugin and its child are gone", func() bool { return !running(pids[0]) && !running(pids[1]) })
	}
}
