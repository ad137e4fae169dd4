package broker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/datadir"
)

func TestWrongConfigurationIsRefusedBeforeAnythingIsCreated(t *testing.T) {
	// Checking is all that runs for these, so a wrong verdict cannot bind them.
	for _, listen := range []string{"0.0.0.0:9092", ":9092", "[::]:9092", "192.0.2.1:9092"} {
		_, err := Config{DataDir: "d", Listen: listen}.check(t.Context())
		if !errors.Is(err, ErrConfig) || !strings.Contains(err.Error(), "--insecure") {
			t.Errorf("%s: %v", listen, err)
		}
	}

	for want, cfg := range map[string]Config{
		"write a host and a port":     {Listen: "9092"},
		`"127.0.0.1:70000"`:           {Listen: "127.0.0.1:70000"},
		"clients cannot dial it":      {Listen: "127.0.0.1:0", Advertise: ":9092"},
		"did you mean num.partitions": {Listen: "127.0.0.1:0", Settings: map[string]string{"num.partitons": "3"}},
		"num.partitions=0":            {Listen: "127.0.0.1:0", Settings: map[string]string{"num.partitions": "0"}},
	} {
		cfg.DataDir = filepath.Join(t.TempDir(), "data")
		_, err := Start(t.Context(), cfg)
		if !errors.Is(err, ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an ErrConfig that says %q", err, want)
		}
		if _, err := os.Stat(cfg.DataDir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: the data directory was created", want)
		}
	}
}

func TestPortInUseIsNamedAndLeavesTheDirectoryFree(t *testing.T) {
	r := newRig(t)
	cfg := r.cfg
	cfg.DataDir, cfg.Listen = t.TempDir(), r.Addr()
	_, err := Start(r.ctx, cfg)
	if !errors.Is(err, syscall.EADDRINUSE) || !strings.Contains(err.Error(), r.Addr()) || !strings.Contains(err.Error(), "--listen") {
		t.Fatal(err)
	}
	r.cfg.DataDir = cfg.DataDir
	r.restart()
}

func TestAdvertisedAddressReachesClients(t *testing.T) {
	r := newRig(t)
	r.cfg.Advertise = "localhost:0"
	r.restart()
	b := r.call(&kmsg.MetadataRequest{Version: 12}).(*kmsg.MetadataResponse).Brokers[0]
	r.equal("advertised", fmt.Sprint(b.Host, ":", b.Port), strings.Replace(r.Addr(), "127.0.0.1", "localhost", 1))
}

func TestStartHonoursItsContextAndOnlyAtStart(t *testing.T) {
	r := newRig(t)
	r.stop()
	ctx, cancel := context.WithCancel(r.ctx)
	b, err := Start(ctx, r.cfg)
	r.ok(err)
	r.Broker = b
	cancel()
	r.createTopic("t", 1)
	r.stop()
	r.stop()
	if _, err := Start(ctx, r.cfg); !errors.Is(err, context.Canceled) || errors.Is(err, ErrConfig) {
		t.Fatal(err)
	}
}

// holdEnv makes the test binary a broker that holds a directory until it is killed.
const holdEnv = "LOGCHUTE_TEST_HOLD"

func TestLockedDirectoryNamesOnlyALiveHolder(t *testing.T) {
	cfg := Config{DataDir: os.Getenv(holdEnv), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	if cfg.DataDir != "" {
		b, err := Start(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		defer b.Close()
		fmt.Println(b.Addr())
		_, _ = io.Copy(io.Discard, os.Stdin) // ends if the parent dies
		return
	}

	r := newRig(t)
	r.createTopic("t", 1)
	r.write("t", "kept")
	r.stop()
	holder := exec.CommandContext(r.ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), holdEnv+"="+r.cfg.DataDir)
	_, inErr := holder.StdinPipe()
	out, outErr := holder.StdoutPipe()
	r.ok(errors.Join(inErr, outErr, holder.Start()))
	addr, err := bufio.NewReader(out).ReadString('\n')
	r.ok(err)

	lockedBy := func() LockedError {
		_, err := Start(r.ctx, r.cfg)
		locked, ok := errors.AsType[*LockedError](err)
		if !ok {
			t.Fatalf("got %v, want a LockedError", err)
		}
		return *locked
	}
	r.equal("while it serves", lockedBy(), LockedError{r.cfg.DataDir, holder.Process.Pid, strings.TrimSpace(addr)})

	r.ok(holder.Process.Kill())
	_ = holder.Wait() // reports the kill
	starting, err := datadir.Acquire(r.cfg.DataDir)
	r.ok(err)
	r.equal("while its successor starts", lockedBy(), LockedError{r.cfg.DataDir, os.Getpid(), ""})
	r.ok(starting.Release())

	r.start()
	r.equal("records", r.values("t"), []string{"kept"})
}

func TestUnusableMetadataStopsTheStartAndTouchesNoRecords(t *testing.T) {
	overwrite := func(text string) func(string) error {
		return func(path string) error { return os.WriteFile(path, []byte(text), 0o644) }
	}
	for _, c := range []struct {
		file   string
		damage func(string) error
		want   string
	}{
		{"identity.json", overwrite(`{"version": 2, "cluster_id": 7}`), "newer version of Logchute"},
		{"identity.json", overwrite(`{"vers`), "is damaged"},
		{"identity.json", os.Remove, "is missing"},
		{"raft/raft.db", os.Remove, "restore the metadata"},
		{"raft/raft.db", overwrite(strings.Repeat("junk", 10_000)), "raft.db"},
	} {
		t.Run(c.want, func(t *testing.T) {
			r := newRig(t)
			r.createTopic("t", 1)
			r.write("t", "kept")
			r.stop()
			path := filepath.Join(r.cfg.DataDir, c.file)
			backup, err := os.ReadFile(path)
			r.ok(errors.Join(err, c.damage(path)))

			if _, err := Start(r.ctx, r.cfg); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Fatalf("got %v", err)
			}
			r.ok(os.WriteFile(path, backup, 0o644))
			r.start()
			r.equal("records", r.values("t"), []string{"kept"})
		})
	}
}

func TestTheWorkersFolderIsLeftAlone(t *testing.T) {
	r := newRig(t)
	r.cfg.DataDir = t.TempDir()
	id := filepath.Join(r.cfg.DataDir, "worker", "id")
	r.ok(errors.Join(os.Mkdir(filepath.Dir(id), 0o755), os.WriteFile(id, []byte("w1"), 0o644)))
	r.restart()
	r.createTopic("worker", 1)
	r.deleteTopic("worker")
	r.restart()
	data, err := os.ReadFile(id)
	r.ok(err)
	r.equal("the worker's id", string(data), "w1")
}
