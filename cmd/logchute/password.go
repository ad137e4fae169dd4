package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// passwordVariable has no flag, since any user of a machine can read a command line.
const passwordVariable = "LOGCHUTE_PASSWORD"

const longestPassword = 1024

// password returns that of --user.
func (f *accessFlags) password(cmd *cobra.Command) (string, error) {
	if f.passwordFile != "" {
		return readPassword("--password-file", f.passwordFile)
	}
	if password := os.Getenv(passwordVariable); password != "" {
		return password, nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return "", usagef("--user %s needs a password; set %s, or give --password-file", f.user, passwordVariable)
	}
	return askPassword(cmd, "Password of "+f.user)
}

// readPassword returns a file's text without the line ending.
func readPassword(flag, path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", usagef("%s: %w", flag, err)
	}
	return onlyLine(flag+": "+path, text)
}

func onlyLine(origin string, text []byte) (string, error) {
	password := strings.TrimRight(string(text), "\r\n")
	if password == "" || len(text) > longestPassword || strings.ContainsAny(password, "\r\n\x00") {
		return "", usagef("%s must hold one line of up to %d bytes, which is the password", origin, longestPassword)
	}
	return password, nil
}

// newPassword reads a password to set from standard input. A terminal is asked twice.
func newPassword(cmd *cobra.Command, user string) (string, error) {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), longestPassword+1))
		if err != nil {
			return "", fmt.Errorf("read the password: %w", err)
		}
		return onlyLine("without --generate, standard input", text)
	}
	password, err := askPassword(cmd, "New password of "+user)
	if err != nil {
		return "", err
	}
	again, err := askPassword(cmd, "The same again")
	if err == nil && again != password {
		err = usagef("the two passwords differ")
	}
	return password, err
}

// askPassword reads a line from the terminal without showing it.
func askPassword(cmd *cobra.Command, prompt string) (string, error) {
	// In raw mode Ctrl-C is a key that ends the reading, where a signal would not.
	fd := int(os.Stdin.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", fmt.Errorf("ask for a password: %w", err)
	}
	defer func() { _ = term.Restore(fd, state) }()
	password, err := term.NewTerminal(readWriter{os.Stdin, cmd.ErrOrStderr()}, "").ReadPassword(prompt + ": ")
	if err != nil || password == "" {
		return "", usagef("no password was given")
	}
	return password, nil
}

type readWriter struct {
	io.Reader
	io.Writer
}
