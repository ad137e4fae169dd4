package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/logchute/logchute/plugins/sdktest"
)

const fixtureName = "conformance.yaml"

// fixture is an [sdktest.Upstream] or an [sdktest.Destination] as a file, with
// shell commands in place of functions.
type fixture struct {
	path string

	Options sdktest.Options   `yaml:"options"`
	Invalid []sdktest.Options `yaml:"invalid"`
	Env     map[string]string `yaml:"env"`
	Setup   string            `yaml:"setup"`
	Serve   string            `yaml:"serve"`
	Largest int               `yaml:"largest"`

	Feed     string `yaml:"feed"`
	Listens  bool   `yaml:"listens"`
	Confirms bool   `yaml:"confirms"`

	Read  string `yaml:"read"`
	Value string `yaml:"value"`
}

// loadFixture reads the file that is given, or else the one near the program.
func loadFixture(given, program string) (f fixture, err error) {
	paths := []string{given}
	if dir := filepath.Dir(program); given == "" {
		paths = []string{filepath.Join(dir, fixtureName), filepath.Join(dir, "..", fixtureName)}
	}
	var data []byte
	for _, f.path = range paths {
		if data, err = os.ReadFile(f.path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	if errors.Is(err, fs.ErrNotExist) && given == "" {
		return f, fmt.Errorf("there is no %s, and no --fixture; the suite needs such a file to feed a source or read back a sink, like this:\n"+
			"  options: {path: records.jsonl}\n  feed: cat >> records.jsonl\n  read: cat records.jsonl", f.path)
	} else if err != nil {
		return f, fmt.Errorf("read the fixture: %w", err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(&f); err != nil && !errors.Is(err, io.EOF) {
		return f, fmt.Errorf("%s: %w; a fixture's keys are options, invalid, env, setup, serve, largest, feed, listens, confirms, read and value", f.path, err)
	}
	f.path, err = filepath.Abs(f.path)
	return f, err
}

// stage is a fixture that is set up for one check.
type stage struct {
	fixture
	dir string
	// variables expand in the options, and are given to the commands.
	variables  map[string]string
	stopServer func()
}

func (f fixture) stage(ctx context.Context) (_ *stage, err error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_ = free.Close() // Only its number was wanted.
	s := &stage{fixture: f, stopServer: func() {}}
	if s.dir, err = os.MkdirTemp("", "logchute-check-"); err != nil {
		return nil, err
	}
	s.variables = map[string]string{"DIR": s.dir, "HERE": filepath.Dir(f.path), "PORT": strconv.Itoa(free.Addr().(*net.TCPAddr).Port)}
	if f.Setup != "" {
		_, err = s.shell(ctx, f.Setup, "")
	}
	if err == nil && f.Serve != "" {
		err = s.serve(ctx, free.Addr().String())
	}
	if err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", nearby(f.path), err)
	}
	return s, nil
}

func (s *stage) close() {
	s.stopServer()
	_ = os.RemoveAll(s.dir)
}

func (s *stage) command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", script)
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.WaitDelay = s.dir, os.Environ(), &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	for name, value := range s.variables {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (s *stage) shell(ctx context.Context, script, input string) ([]byte, error) {
	cmd := s.command(ctx, script)
	cmd.Stdin = strings.NewReader(input)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("`%s` ended with %w: %s", strings.TrimSpace(script), err, bytes.TrimSpace(exit.Stderr))
	}
	return output, err
}

// serve starts the fixture's server, and waits until it listens.
func (s *stage) serve(ctx context.Context, address string) error {
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	var failure error
	go func() {
		defer close(ended)
		_, failure = s.shell(ctx, s.Serve, "")
	}()
	s.stopServer = func() { cancel(); <-ended }
	for giveUp := time.After(time.Minute); ; {
		if conn, err := net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ended:
			return errors.Join(errors.New("serve ended before it listened on $PORT"), failure)
		case <-giveUp:
			return errors.New("serve was not listening on $PORT after a minute")
		}
	}
}

func (s *stage) expand(value any) any {
	switch value := value.(type) {
	case string:
		for name, text := range s.variables {
			value = strings.ReplaceAll(value, "${"+name+"}", text)
		}
		return value
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = s.expand(item)
		}
		return items
	case sdktest.Options:
		fields := sdktest.Options{}
		for key, item := range value {
			fields[key] = s.expand(item)
		}
		return fields
	}
	return value
}

func (s *stage) upstream(kill func()) sdktest.Upstream {
	upstream := sdktest.Upstream{
		Dir: s.dir, Options: s.expand(s.Options).(sdktest.Options), Invalid: s.Invalid,
		Largest: s.Largest, Listens: s.Listens, Confirms: s.Confirms, Kill: kill,
	}
	if s.Feed != "" {
		upstream.Feed = func(ctx context.Context, texts []string) error {
			_, err := s.shell(ctx, s.Feed, strings.Join(texts, "\n")+"\n")
			return err
		}
	}
	return upstream
}

func (s *stage) destination(kill func()) sdktest.Destination {
	destination := sdktest.Destination{Dir: s.dir, Options: s.expand(s.Options).(sdktest.Options), Invalid: s.Invalid, Largest: s.Largest, Kill: kill}
	if s.Read != "" {
		destination.Read = func(ctx context.Context) ([]byte, error) { return s.shell(ctx, s.Read, "") }
	}
	if s.Value != "" {
		destination.Value = func(text string) []byte { return []byte(strings.Replace(s.Value, "TEXT", text, 1)) }
	}
	return destination
}
