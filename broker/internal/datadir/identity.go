package datadir

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/vfs"
)

const (
	identityFile = "identity.json"
	// formatVersion covers the identity file and the layout of the directory.
	formatVersion = 1
	firstNode     = 1
)

// Identity says whose data a directory holds.
type Identity struct {
	Version int `json:"version"`
	// Cluster is zero until the node has joined one. Nothing else ever changes.
	Cluster   meta.UUID   `json:"cluster_id,omitzero"`
	Node      meta.NodeID `json:"node_id"`
	Directory meta.UUID   `json:"directory_id"`
}

// RaftDir is where the data directory dir keeps the cluster's metadata.
func RaftDir(dir string) string { return filepath.Join(dir, "raft") }

// Identify reads the identity of a locked directory. One that has never held
// metadata gets a new one. node is the id that it must have, or zero for any.
func Identify(dir string, node meta.NodeID) (Identity, error) {
	path := filepath.Join(dir, identityFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return create(dir, path, cmp.Or(node, firstNode))
	}
	if err != nil {
		return Identity{}, err
	}
	// A newer file may fail to parse in other fields, but still gives its version.
	var id Identity
	err = json.Unmarshal(data, &struct {
		Version *int `json:"version"`
	}{&id.Version})
	if id.Version > formatVersion {
		return Identity{}, fmt.Errorf("%s: format version %d is %w", path, id.Version, meta.ErrNewerFormat)
	}
	if err == nil {
		err = json.Unmarshal(data, &id)
	}
	if err == nil && (id.Version < 1 || id.Directory.IsZero()) {
		err = errors.New("a field is missing")
	}
	if err != nil {
		return Identity{}, fmt.Errorf("%s is damaged (%w); restore it from a backup", path, err)
	}
	if node != 0 && node != id.Node {
		return Identity{}, fmt.Errorf("%s belongs to node %d, not %d; check --node-id and --data-dir", dir, id.Node, node)
	}
	return id, nil
}

func create(dir, path string, node meta.NodeID) (Identity, error) {
	if _, err := os.Stat(RaftDir(dir)); err == nil {
		return Identity{}, fmt.Errorf("%s is missing, though the directory has been used; restore it from a backup", path)
	}
	id := Identity{Version: formatVersion, Node: node, Directory: NewUUID()}
	return id, id.Store(dir)
}

// Store durably makes id the directory's identity.
func (id Identity) Store(dir string) error {
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return vfs.WriteFile(vfs.OS{}, filepath.Join(dir, identityFile), append(data, '\n'))
}

// NewUUID returns a random id. Its text never starts with "-", so that a
// command line does not take it for a flag.
func NewUUID() meta.UUID {
	var u meta.UUID
	_, _ = rand.Read(u[:]) // documented never to fail
	u[0] &^= 0x80
	return u
}
