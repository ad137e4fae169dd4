package node

import (
	"fmt"
	"path/filepath"
	"syscall"
)

// Disk describes the data directory and the file system that holds it.
type Disk struct {
	Dir           string // absolute
	Total, Usable int64  // in bytes
}

// Disk measures the file system. With an error, only Dir is known.
func (n *Node) Disk() (Disk, error) {
	var stat syscall.Statfs_t
	dir, err := filepath.Abs(n.cfg.Dir)
	if err == nil {
		err = syscall.Statfs(dir, &stat)
	}
	if err != nil {
		return Disk{Dir: n.cfg.Dir}, fmt.Errorf("measure %s: %w", n.cfg.Dir, err)
	}
	block := uint64(stat.Bsize)
	return Disk{Dir: dir, Total: int64(stat.Blocks * block), Usable: int64(stat.Bavail * block)}, nil
}
