package hdfscluster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// process is a server, known by the path of its .pid and .log files. The server
// inherits a lock on the first, so the recorded id is its own for exactly as
// long as the lock is held, whichever program asks.
type process string

// recorded lists the servers that were ever started in dir.
func recorded(dir string) ([]process, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []process
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".pid"); ok {
			all = append(all, process(filepath.Join(dir, name)))
		}
	}
	return all, err
}

func (p process) start(cmd *exec.Cmd, detach bool) error {
	record, err := os.OpenFile(string(p)+".pid", os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return err
	}
	defer record.Close()
	if err := syscall.Flock(int(record.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("%s is already running: %w", p, err)
	}
	log, err := os.OpenFile(string(p)+".log", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{record}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if !detach {
		dieWithParent(cmd.SysProcAttr)
	}
	if err := errors.Join(record.Truncate(0), cmd.Start()); err != nil {
		return err
	}
	_, err = record.WriteString(strconv.Itoa(cmd.Process.Pid))
	go cmd.Wait() //nolint:errcheck // It only reaps the server, whose end the lock reports.
	return err
}

func (p process) running() bool {
	return errors.Is(p.lock(syscall.LOCK_NB), syscall.EWOULDBLOCK)
}

// kill sends SIGKILL, and returns once the server has ended.
func (p process) kill() error {
	if err := p.signal(syscall.SIGKILL); err != nil {
		return err
	}
	return p.lock(0)
}

// signal does nothing to a server that has ended.
func (p process) signal(signal syscall.Signal) error {
	if !p.running() {
		return nil
	}
	text, err := os.ReadFile(string(p) + ".pid")
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil || pid <= 1 {
		return fmt.Errorf("%s.pid holds %q, which is not a process id", p, text)
	}
	if err := syscall.Kill(pid, signal); !errors.Is(err, syscall.ESRCH) {
		return err
	}
	return nil
}

// lock takes the server's lock and lets it go again.
func (p process) lock(flags int) error {
	record, err := os.Open(string(p) + ".pid")
	if err != nil {
		return err
	}
	defer record.Close()
	return syscall.Flock(int(record.Fd()), syscall.LOCK_SH|flags)
}

// ended explains a server's unexpected end by the end of its log.
func (p process) ended() error {
	log, _ := os.ReadFile(string(p) + ".log")
	return fmt.Errorf("%s has ended:\n%s", p, log[max(0, len(log)-4096):])
}
