package keys

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// The authority's folder holds ca.pem, ca.key and cluster.key, and a folder for
// each holder of a certificate, which is all that the holder needs:
//
//	node-<id>/      ca.pem  node.pem  node.key  cluster.key
//	client-<user>/  ca.pem  client.pem  client.key
const (
	authorityKind, nodeKind, clientKind = "ca", "node", "client"

	authorityFile = authorityKind + ".pem"
	secretFile    = "cluster.key"
	secretBytes   = 32

	certificateBlock, keyBlock, secretBlock = "CERTIFICATE", "PRIVATE KEY", "LOGCHUTE CLUSTER SECRET"
)

func pairIn(dir, kind string) (certFile, keyFile string) {
	return filepath.Join(dir, kind+".pem"), filepath.Join(dir, kind+".key")
}

func encode(kind string, data []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data})
}

func readBlock(path, kind string) ([]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(text)
	if block == nil || block.Type != kind {
		return nil, fmt.Errorf("%s is damaged, or was not made by `logchute keys`", path)
	}
	return block.Bytes, nil
}

// writeFolder makes a folder that only its owner can read, whole or not at all.
// files may be in folders one level down. It replaces no file.
func writeFolder(dir string, files map[string][]byte) error {
	dir = filepath.Clean(dir)
	if entries, _ := os.ReadDir(dir); len(entries) > 0 { // Any other trouble shows below.
		return fmt.Errorf("%s is there already, and keys are never overwritten; move it away to make new ones", dir)
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".keys-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	for name, data := range files {
		path := filepath.Join(draft, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), writeNew(path, data)); err != nil {
			return err
		}
	}
	// Unlike os.Rename, this takes the place of an empty folder, and of nothing else.
	if err := syscall.Rename(draft, dir); err != nil {
		return &fs.PathError{Op: "make the folder", Path: dir, Err: err}
	}
	return nil
}

func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
