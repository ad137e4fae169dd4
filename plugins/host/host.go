// Package host runs plugins. It presents a plugin's program as an ordinary
// connector of the SDK, so the runtime knows no difference.
//
// Each configured connector has a process of its own. If that crashes or hangs,
// the calls on it fail, and the next Splits or Open starts another. No process
// outlives the host, however the host ends.
//
// Of Logchute the package imports only plugins/sdk, the protocol and
// internal/table.
package host

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

// Prefix starts the name of a plugin's program. The rest is its type.
const Prefix = "logchute-"

// ErrCrashed is wrapped by the error of a call whose process ended by itself.
var ErrCrashed = errors.New("crashed")

// Config says how to run a plugin.
type Config struct {
	// Path is the program's.
	Path string
	// SHA256, unless nil, is compared with the program's at every start.
	SHA256 []byte
	// Env holds variables to give it. Of the host's own it gets only a few that
	// hold no secret, such as PATH and HOME.
	Env map[string]string
	// Timeout is how long a call may take before the process is restarted. It does
	// not apply to a Read that waits for an endless split. Zero means a minute.
	Timeout time.Duration
	// Log receives its output, until a reader or writer is opened with a log of its
	// own. It may be nil.
	Log *slog.Logger
}

// Plugin is a program that has described itself. Its methods may be called
// concurrently.
type Plugin struct {
	cfg       Config
	name      string
	described *pb.DescribeResponse
	// life ends at Close.
	life  context.Context
	end   context.CancelFunc
	watch sync.WaitGroup

	mu      sync.Mutex
	running map[*process]bool
	// spare is a process that no connector has yet.
	spare *process
}

// Load starts a plugin and asks for its spec. ctx bounds only that.
func Load(ctx context.Context, cfg Config) (*Plugin, error) {
	path, err := filepath.Abs(cfg.Path)
	if err != nil {
		return nil, err
	}
	cfg.Path, cfg.Timeout, cfg.Log = path, cmp.Or(cfg.Timeout, time.Minute), cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	p := &Plugin{cfg: cfg, name: strings.TrimPrefix(filepath.Base(path), Prefix), running: map[*process]bool{}}
	p.life, p.end = context.WithCancel(context.Background())
	if p.spare, err = p.start(ctx, newOutput(cfg)); err != nil {
		p.Close()
		return nil, err
	}
	p.described = p.spare.described
	return p, nil
}

// Spec returns the plugin's spec. Its name is that of the program, so that two
// builds of one plugin can stand side by side.
func (p *Plugin) Spec() sdk.Spec {
	spec := wire.DecodeSpec(p.described.Spec)
	spec.Name = p.name
	return spec
}

// Source returns the plugin as a source, if it is one.
func (p *Plugin) Source() (sdk.SourceConnector, bool) {
	traits := p.described.GetSource()
	delivery := sdk.Delivery(traits.GetDelivery())
	return sdk.SourceConnector{Spec: p.Spec(), Local: traits.GetLocal(), Delivery: delivery, New: func(config sdk.Config) (sdk.Source, error) {
		c, err := p.configure(config)
		if err != nil {
			return nil, err
		}
		return source{c}, nil
	}}, traits != nil
}

// Sink returns the plugin as a sink, if it is one.
func (p *Plugin) Sink() (sdk.SinkConnector, bool) {
	traits := p.described.GetSink()
	return sdk.SinkConnector{Spec: p.Spec(), Delivery: sdk.Delivery(traits.GetDelivery()), New: func(config sdk.Config) (sdk.Sink, error) {
		c, err := p.configure(config)
		if err != nil {
			return nil, err
		}
		return sink{c}, nil
	}}, traits != nil
}

// Kill ends the plugin's processes with no warning, as a crash would, and waits
// for them. It is for tests.
func (p *Plugin) Kill() {
	p.each(func(process *process) { process.kill(errStopped) })
}

// Close stops the plugin's processes for good, and waits for them.
func (p *Plugin) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.each((*process).stop)
	p.watch.Wait()
}

func (p *Plugin) each(do func(*process)) {
	var all sync.WaitGroup
	defer all.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	for process := range p.running {
		all.Go(func() { do(process) })
	}
}

// List returns the types of the plugins in a folder, in order, and runs none. A
// folder that does not exist has none.
func List(dir string) (types []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if name, ok := strings.CutPrefix(entry.Name(), Prefix); ok && name != "" && !entry.IsDir() {
			types = append(types, name)
		}
	}
	return types, err
}

// Checksum returns a program's SHA-256.
func Checksum(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hash.Sum(nil), err
}

func (cfg Config) verify() error {
	if cfg.SHA256 == nil {
		return nil
	}
	sum, err := Checksum(cfg.Path)
	if err != nil {
		return fmt.Errorf("cannot be read: %w", err)
	} else if !bytes.Equal(sum, cfg.SHA256) {
		return fmt.Errorf("was not started, since %s has the checksum %x and not the one in plugin.sha256; "+
			"if it was meant to change, update that key", cfg.Path, sum)
	}
	return nil
}
