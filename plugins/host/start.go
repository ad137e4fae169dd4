package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"github.com/hashicorp/go-plugin/runner"
	"google.golang.org/grpc"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
)

// longestStart bounds the time from starting a program to having its spec.
const longestStart = 30 * time.Second

// start runs the program, connects to it and has it describe itself.
func (p *Plugin) start(ctx context.Context, output *output) (*process, error) {
	started := &process{name: p.name, timeout: p.cfg.Timeout, output: output, gone: make(chan struct{})}
	started.life, started.end = context.WithCancelCause(context.Background())
	if err := p.cfg.verify(); err != nil {
		return nil, started.blame(err)
	}
	p.mu.Lock()
	if p.life.Err() != nil {
		p.mu.Unlock()
		return nil, started.blame(errStopped)
	}
	p.running[started] = true
	connected := make(chan struct{})
	p.watch.Go(func() {
		started.run(p.cfg, connected)
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.running, started)
	})
	p.mu.Unlock()

	limit := min(p.cfg.Timeout, longestStart)
	select {
	case <-connected:
		return started, nil
	case <-started.gone:
	case <-time.After(limit):
		started.kill(fmt.Errorf("did not start serving within %s; its main function must call the SDK's serve at once", limit))
	case <-ctx.Done():
		started.kill(errStopped)
		return nil, ctx.Err()
	}
	return nil, started.cause()
}

// run is the life of a process, from its start until nothing is left of it.
func (p *process) run(cfg Config, connected chan<- struct{}) {
	defer close(p.gone)
	var c *child
	ended := make(chan struct{})
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: wire.Handshake(), Plugins: wire.Plugins(nil), AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv: true, GRPCDialOptions: wire.DialOptions(), UnixSocketConfig: &plugin.UnixSocketConfig{TempDir: socketRoot()},
		Logger: hclog.NewNullLogger(), SyncStdout: &lines{each: p.output.line}, SyncStderr: &lines{each: p.output.line},
		RunnerFunc: func(_ hclog.Logger, template *exec.Cmd, socketDir string) (runner.Runner, error) {
			starting := &child{cmd: exec.Command(cfg.Path), socketDir: socketDir, output: p.output, accept: func(line string) error {
				err := checkHandshake(line, socketDir)
				if err != nil {
					p.end(err)
				}
				return err
			}}
			starting.cmd.Env = append(environment(cfg.Env), template.Env...)
			if err := starting.start(); err != nil {
				return nil, errors.Join(err, os.Remove(socketDir))
			}
			c = starting
			go func() {
				defer close(ended)
				p.outlive(c)
			}()
			return c, nil
		},
	})
	err := p.connect(client)
	if c == nil {
		p.end(err)
		return
	}
	if err == nil {
		// The socket was in a folder that only this user can enter. From now on nobody
		// can connect at all, which is why the connection needs no TLS.
		_ = os.RemoveAll(c.socketDir)
		close(connected)
		p.ping()
	} else {
		p.broke(context.Background(), err)
	}
	<-ended
	client.Kill()
}

// outlive waits for a child to end, and ends it once the process is given up.
func (p *process) outlive(c *child) {
	select {
	case <-c.exited:
		p.end(c.crash())
	case <-p.life.Done():
	}
	if errors.Is(context.Cause(p.life), errFinished) {
		_ = c.input.Close()
		select {
		case <-c.exited:
		case <-time.After(exitPatience):
		}
	}
	_ = c.Kill(context.Background())
	<-c.exited
}

func (p *process) connect(client *plugin.Client) error {
	protocol, err := client.Client()
	if err != nil {
		return err
	}
	conn, err := protocol.Dispense(wire.PluginName)
	if err != nil {
		return err
	}
	p.conn = conn.(*grpc.ClientConn)
	if p.described, err = pb.NewPluginClient(p.conn).Describe(p.life, &pb.DescribeRequest{}); err == nil && p.described.Kind == nil {
		p.end(errors.New("is neither a source nor a sink; it may need a newer Logchute"))
		return p.life.Err()
	}
	return err
}

// socketRoot is the temporary folder, unless that leaves too little of the 104
// bytes that a socket's path may have.
func socketRoot() string {
	if dir := os.TempDir(); filepath.IsAbs(dir) && len(dir) <= 60 {
		return dir
	}
	return "/tmp"
}

var handshakeLine = regexp.MustCompile(`^\d+\|(\d+)\|(\w+)\|([^|]*)(\||$)`)

// checkHandshake explains what go-plugin would refuse in terms of its own.
func checkHandshake(line, socketDir string) error {
	fields := handshakeLine.FindStringSubmatch(line)
	switch {
	case fields == nil:
		return fmt.Errorf("printed %.100q in place of its handshake; either it is no Logchute plugin, "+
			"or it prints to standard output before it serves, and should use standard error", line)
	case fields[1] != strconv.Itoa(wire.Version):
		return fmt.Errorf("speaks version %s of the plugin protocol, and this Logchute version %d; build it with this release's SDK", fields[1], wire.Version)
	case fields[2] != "unix" || filepath.Dir(fields[3]) != socketDir:
		return fmt.Errorf("listens on %s, where others could reach it; it must use a Unix socket in $%s", fields[3], plugin.EnvUnixSocketDir)
	}
	return nil
}
