package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	// TokenFile is beside a notice if the process needs a token. Only its account can read it.
	TokenFile = "http.token"
	// noticeFile counts only while it is locked, so that one left by a crash misleads nobody.
	noticeFile    = "http.json"
	noticeVersion = 1
)

// Notice tells commands on this machine how to reach the process that holds a folder.
type Notice struct {
	Version int    `json:"version"`
	PID     int    `json:"pid"`
	URL     string `json:"url"`
	// Token is empty if none is needed, or if this account may not read it.
	Token string `json:"-"`
}

// Post puts a notice in a folder that this process holds, until withdraw.
func Post(ctx context.Context, dir, url, token string) (withdraw func() error, err error) {
	path, tokenPath := filepath.Join(dir, noticeFile), filepath.Join(dir, TokenFile)
	lock := flock.New(path, flock.SetPermissions(0o640))
	// Whoever has the lock is a command having a look, or the last holder on its way out.
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	withdraw = func() error { return errors.Join(remove(tokenPath), os.Truncate(path, 0), lock.Close()) }

	// A file that is there keeps its permissions, whatever they have become.
	if err = remove(tokenPath); err == nil && token != "" {
		err = os.WriteFile(tokenPath, []byte(token+"\n"), 0o600)
	}
	if err == nil {
		text, _ := json.Marshal(Notice{Version: noticeVersion, PID: os.Getpid(), URL: url}) // Text and numbers always encode.
		err = os.WriteFile(path, append(text, '\n'), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, withdraw())
	}
	return withdraw, nil
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Find returns the notice in a folder, or nil if no running process has posted one.
func Find(dir string) (*Notice, error) {
	path := filepath.Join(dir, noticeFile)
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	if unheld, err := lock.TryRLock(); unheld || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	if len(text) == 0 {
		return nil, err // It is being posted or withdrawn.
	}
	notice := new(Notice)
	switch err := json.Unmarshal(text, notice); {
	case notice.Version > noticeVersion:
		return nil, fmt.Errorf("%s has format version %d, and this release reads up to %d; use a newer logchute", path, notice.Version, noticeVersion)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged; name the process with --http: %w", path, err)
	}
	token, _ := os.ReadFile(filepath.Join(dir, TokenFile)) // The process will say if one is needed.
	notice.Token = strings.TrimSpace(string(token))
	return notice, nil
}
