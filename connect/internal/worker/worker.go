// Package worker owns the runtime's folder in a data directory: the worker's
// id, the lock that keeps that id to one process, and room to spill. It imports
// nothing of the project.
package worker

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const formatVersion = 1

// Worker is an open, locked worker folder.
type Worker struct {
	// ID stays the same across restarts. Local sources keep their positions
	// under it, and group members are named after it.
	ID string
	// SpillDir is empty when the worker opens.
	SpillDir string
	lock     *flock.Flock
}

type identity struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

// Open locks the worker folder of a data directory, making both if need be.
func Open(dataDir string) (*Worker, error) {
	dir := filepath.Join(dataDir, "worker")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, fmt.Errorf("data directory %s: %w", dataDir, err)
	}
	w := &Worker{SpillDir: filepath.Join(dir, "spill"), lock: flock.New(filepath.Join(dir, "lock"))}
	locked, err := w.lock.TryLock()
	if err == nil && !locked {
		err = errors.New("another process is running pipelines in it; stop that one, or give this one its own --data-dir")
	}
	if err == nil {
		w.ID, err = loadID(filepath.Join(dir, "worker.json"))
	}
	if err == nil {
		err = errors.Join(os.RemoveAll(w.SpillDir), os.Mkdir(w.SpillDir, 0o750))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", dataDir, err), w.Close())
	}
	return w, nil
}

// Close releases the lock.
func (w *Worker) Close() error { return w.lock.Close() }

func loadID(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return createID(path)
	} else if err != nil {
		return "", err
	}
	var stored identity
	switch err := json.Unmarshal(data, &stored); {
	case stored.Version > formatVersion:
		return "", fmt.Errorf("%s has format version %d, and this release reads up to %d; use a newer logchute", path, stored.Version, formatVersion)
	case err != nil || stored.Version < 1 || stored.ID == "":
		return "", fmt.Errorf("%s is damaged; restore it, or delete it and have local sources read everything again", path)
	}
	return stored.ID, nil
}

// createID makes a new id durable: positions stored under an id that a power
// cut then took back would never be found again.
func createID(path string) (string, error) {
	id := strings.ToLower(rand.Text()[:16])
	file, err := os.Create(path + ".tmp")
	if err != nil {
		return "", err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(identity{formatVersion, id}), file.Sync(), file.Close()); err != nil {
		return "", err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return "", err
	}
	workerDir := filepath.Dir(path)
	dataDir := filepath.Dir(workerDir)
	return id, errors.Join(syncDir(workerDir), syncDir(dataDir), syncDir(filepath.Dir(dataDir)))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		return nil // A folder that cannot be read was not made by this process.
	} else if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
