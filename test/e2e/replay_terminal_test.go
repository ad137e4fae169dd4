package e2e

import (
	"fmt"
	"io"
	"os/exec"

	"github.com/creack/pty"
)

// startOnTerminal starts a command whose standard input and error are a terminal.
// What that shows is the process's stderr, and answer types a line.
func (p *project) startOnTerminal(args ...string) (proc *process, answer func(string)) {
	keyboard, terminal, err := pty.Open()
	check(p.t, err)
	defer terminal.Close()
	proc = &process{t: p.t, cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	proc.cmd.Dir, proc.cmd.Env = p.dir, p.destination.env
	proc.cmd.Stdin, proc.cmd.Stdout, proc.cmd.Stderr = terminal, &proc.stdout, terminal
	check(p.t, proc.cmd.Start())
	go func() {
		defer close(proc.exited)
		defer keyboard.Close()
		_, _ = io.Copy(&proc.stderr, keyboard) // It fails when the process has gone.
		_ = proc.cmd.Wait()                    // ProcessState says how it ended.
	}()
	p.t.Cleanup(proc.kill)
	return proc, func(line string) {
		_, err := fmt.Fprintln(keyboard, line)
		check(p.t, err)
	}
}
