package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// guardScript leads the plugin's process group, and kills all of it when its
// input ends, which the host's death brings about too. A plugin watches its own
// input as well, but one that is frozen cannot, and its children do not.
const guardScript = `trap '' HUP INT TERM; read _; rm -rf -- "$0"; kill -s KILL 0`

// child is a plugin as the operating system sees it. It is go-plugin's runner,
// in place of one that would share the host's input and process group.
type child struct {
	cmd       *exec.Cmd
	socketDir string
	output    *output
	// accept checks the first line of standard output.
	accept func(line string) error

	input, guardInput io.Closer
	guard             *exec.Cmd
	// handshake brings that line to go-plugin.
	handshake *io.PipeReader
	// exited is closed once the whole group is gone.
	exited chan struct{}
}

// environment returns the variables of a plugin.
func environment(given map[string]string) (env []string) {
	for _, variable := range os.Environ() {
		switch name, _, _ := strings.Cut(variable, "="); name {
		case "PATH", "HOME", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE", "SSL_CERT_FILE", "SSL_CERT_DIR":
			env = append(env, variable)
		}
	}
	for name, value := range given {
		env = append(env, name+"="+value)
	}
	return env
}

func (c *child) start() (err error) {
	c.startGuard()
	handshake, toHandshake := io.Pipe()
	first := true
	stdout := &lines{each: func(line string) {
		if !first {
			c.output.line(line)
		} else if first = false; c.accept(line) == nil {
			_, _ = io.WriteString(toHandshake, line+"\n") // It fails only once go-plugin has given up.
		}
	}}
	stderr := &lines{each: c.output.line}
	c.cmd.Stdout, c.cmd.Stderr, c.cmd.WaitDelay = stdout, stderr, time.Second
	if c.input, err = c.cmd.StdinPipe(); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		c.endGroup()
		return explainStart(c.cmd.Path, err)
	}
	c.handshake, c.exited = handshake, make(chan struct{})
	go func() {
		defer close(c.exited)
		defer toHandshake.Close()
		_ = c.cmd.Wait() // ProcessState says how it ended.
		c.endGroup()
		stdout.flush()
		stderr.flush()
	}()
	return nil
}

// startGuard goes without one where there is no shell, as in a bare container,
// whose processes all end with its first.
func (c *child) startGuard() {
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	guard := exec.Command("/bin/sh", "-c", guardScript, c.socketDir)
	guard.Env, guard.SysProcAttr = environment(nil), &syscall.SysProcAttr{Setpgid: true}
	if input, err := guard.StdinPipe(); err == nil && guard.Start() == nil {
		c.guard, c.guardInput, c.cmd.SysProcAttr.Pgid = guard, input, guard.Process.Pid
	}
}

func (c *child) endGroup() {
	if c.guard != nil {
		// The group's number cannot be another's until its leader has been waited for.
		_ = syscall.Kill(-c.guard.Process.Pid, syscall.SIGKILL)
		_ = c.guard.Wait()
	}
}

func explainStart(path string, err error) error {
	_, statErr := os.Stat(path)
	switch {
	case statErr != nil:
		return fmt.Errorf("cannot be started: %w", statErr)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("cannot be started, since %s is not executable; run chmod +x on it", path)
	case errors.Is(err, syscall.ENOEXEC):
		return fmt.Errorf("cannot be started, since %s is not a program for this machine; build it here, or give a script its #! line", path)
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("cannot be started, since the interpreter that %s names is missing; build it again", path)
	}
	return fmt.Errorf("cannot be started: %w", err)
}

// crash says how a child ended, once it has.
func (c *child) crash() error {
	if words := c.output.lastWords(); words != "" {
		return fmt.Errorf("%w (%s) after printing: %s", ErrCrashed, c.cmd.ProcessState, words)
	}
	return fmt.Errorf("%w (%s)", ErrCrashed, c.cmd.ProcessState)
}

// The rest is runner.Runner. The child is running before go-plugin has it, and
// its output is logged here.

func (c *child) Start(context.Context) error     { return nil }
func (c *child) Stdout() io.ReadCloser           { return c.handshake }
func (c *child) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }
func (c *child) Name() string                    { return c.cmd.Path }
func (c *child) ID() string                      { return strconv.Itoa(c.cmd.Process.Pid) }
func (c *child) Diagnose(context.Context) string { return "" }

func (c *child) Wait(context.Context) error {
	<-c.exited
	return nil
}

func (c *child) Kill(context.Context) error {
	if c.guard != nil {
		_ = c.guardInput.Close()
	}
	_ = c.cmd.Process.Kill() // It may have ended already.
	return nil
}

func (c *child) PluginToHost(network, address string) (string, string, error) {
	return network, address, nil
}

func (c *child) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}
