// Package e2e tests the built binary as processes that get signalled, frozen
// and killed.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/logclient"
)

var binary string

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == counterWorkerArg {
		runCounterWorker(os.Args[2])
		return
	}
	dir, err := os.MkdirTemp("", "logchute-e2e")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "logchute")
	if output, err := exec.Command("go", "build", "-o", binary, "../../cmd/logchute").CombinedOutput(); err != nil {
		log.Panicf("build: %v\n%s", err, output)
	}
	m.Run()
}

// scale returns short, or long under `make soak`.
func scale(short, long int) int {
	if os.Getenv("LOGCHUTE_SOAK") != "" {
		return long
	}
	return short
}

// seeded returns randomness that LOGCHUTE_SEED repeats.
func seeded(t *testing.T) *rand.Rand {
	seed, err := strconv.ParseUint(os.Getenv("LOGCHUTE_SEED"), 10, 64)
	if err != nil {
		seed = rand.Uint64()
	}
	t.Logf("LOGCHUTE_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}

// project is a folder with a pipeline.yaml, and the destination of its sink.
type project struct {
	t           *testing.T
	dir         string
	destination destination
}

// newProject returns a project whose table is its own folder "table".
func newProject(t *testing.T, pipeline string) *project {
	p := newProjectAt(t, destination{}, pipeline)
	p.destination = folderAt(p.path("table"))
	return p
}

func newProjectAt(t *testing.T, d destination, pipeline string) *project {
	p := &project{t: t, dir: t.TempDir(), destination: d}
	p.setPipeline(pipeline)
	return p
}

func (p *project) setPipeline(pipeline string) {
	check(p.t, os.WriteFile(p.path("pipeline.yaml"), []byte(pipeline), 0o600))
}

func (p *project) path(name string) string { return filepath.Join(p.dir, name) }

// appendRecords adds a line to in.jsonl for each number in [from, to).
func (p *project) appendRecords(from, to int, line func(int) string) {
	var lines bytes.Buffer
	for i := from; i < to; i++ {
		lines.WriteString(line(i) + "\n")
	}
	file, err := os.OpenFile(p.path("in.jsonl"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(p.t, err)
	_, err = lines.WriteTo(file)
	check(p.t, errors.Join(err, file.Close()))
}

type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func (p *project) start(args ...string) *process { return p.startProgram(binary, args...) }

func (p *project) startProgram(program string, args ...string) *process {
	proc := &process{t: p.t, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	proc.cmd.Dir, proc.cmd.Stdout, proc.cmd.Stderr = p.dir, &proc.stdout, &proc.stderr
	proc.cmd.Env = append([]string{"LOGCHUTE_LISTEN=127.0.0.1:0", "LOGCHUTE_HTTP=off", "AWS_EC2_METADATA_DISABLED=true"}, p.destination.env...)
	check(p.t, proc.cmd.Start())
	go func() {
		_ = proc.cmd.Wait() // ProcessState says how it ended.
		close(proc.exited)
	}()
	p.t.Cleanup(func() {
		proc.kill()
		if p.t.Failed() && proc.stderr.String() != "" {
			p.t.Logf("logchute %s:\n%s", strings.Join(args, " "), proc.stderr.String())
		}
	})
	return proc
}

// brokers returns the addresses of the destination's log, or else of a broker that it starts.
func (p *project) brokers() string {
	if p.destination.brokers != "" {
		return p.destination.brokers
	}
	return p.start("broker").brokerAddress()
}

// run starts the pipeline and leaves it running.
func (p *project) run(flags ...string) *process {
	return p.start(append([]string{"run", "pipeline.yaml", "--json", "--log-level", "debug"}, flags...)...)
}

func (p *project) once(flags ...string) connect.Status {
	p.t.Helper()
	return p.run(append(flags, "--once")...).summary()
}

// succeed runs a command that must succeed, and returns its standard output.
func (p *project) succeed(args ...string) string {
	p.t.Helper()
	command := p.start(args...)
	if code := command.exitCode(); code != 0 {
		p.t.Fatalf("logchute %s: exit code %d\n%s", strings.Join(args, " "), code, command.stdout.String())
	}
	return command.stdout.String()
}

func (p *process) signal(signal syscall.Signal) { check(p.t, p.cmd.Process.Signal(signal)) }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) exitCode() int {
	p.t.Helper()
	eventually(p.t, "the process exits", func() bool { return !p.running() })
	return p.cmd.ProcessState.ExitCode()
}

// summary waits for a run to succeed.
func (p *process) summary() (status connect.Status) {
	p.t.Helper()
	if code := p.exitCode(); code != 0 {
		p.t.Fatalf("exit code %d", code)
	}
	check(p.t, json.Unmarshal([]byte(p.stdout.String()), &status))
	return status
}

// await returns the first group of a pattern once the process has logged it.
func (p *process) await(pattern string) string {
	p.t.Helper()
	expression := regexp.MustCompile(pattern)
	var match []string
	eventually(p.t, "the process logs "+pattern, func() bool {
		running := p.running()
		if match = expression.FindStringSubmatch(p.stderr.String()); match == nil && !running {
			p.t.Fatalf("the process ended without logging %s", pattern)
		}
		return match != nil
	})
	return match[len(match)-1]
}

// wantFailure waits for the process to log a pattern and exit with code 1.
func (p *process) wantFailure(pattern string) {
	p.t.Helper()
	p.await(pattern)
	if code := p.exitCode(); code != 1 {
		p.t.Fatalf("exit code %d; want 1", code)
	}
}

func (p *process) brokerAddress() string { return p.await(`(127\.0\.0\.1:\d+)`) }

// dial takes addresses as --brokers does.
func dial(t *testing.T, addresses string) *logclient.Client {
	client, err := logclient.Dial(t.Context(), strings.Split(addresses, ","), logclient.Access{})
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func event(i int) string {
	return fmt.Sprintf(`{"n":%d,"ts":"2026-01-01T%02d:30:00Z","user":"u%d","pad":"%0100d"}`, i, i%3, i%97, i)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	poll, giveUp := time.Tick(5*time.Millisecond), time.After(3*time.Minute)
	for !holds() {
		select {
		case <-poll:
		case <-giveUp:
			t.Fatalf("still waiting until %s", what)
		}
	}
}
