package log

import (
	"encoding/binary"
	"hash/crc32"
	"path/filepath"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

const (
	// formatVersion covers every file in the folder. Version 2 adds truncation
	// and version 3 transactions. Each reads the earlier ones as they are.
	formatVersion = 3

	metaName  = "partition.meta"
	metaMagic = "LOGCHUTE"
	metaSize  = 56
)

// meta says whose folder this is, and which offsets it must hold. It fits in
// one sector and is overwritten in place, which is atomic, needs no free
// space, and is cheap enough to do after every commit.
type meta struct {
	topicID [16]byte
	// start is synced before anything below it is deleted.
	start batch.Offset
	// synced is written after the fsync that makes it true, and is not itself
	// synced. Whichever version of it reaches the disk is a lower bound.
	synced batch.Offset
	// compacted is the offset up to which gaps are no sign of damage.
	compacted batch.Offset
}

func (m meta) appendTo(b []byte) []byte {
	b = append(b, metaMagic...)
	b = binary.BigEndian.AppendUint32(b, formatVersion)
	b = append(b, m.topicID[:]...)
	for _, offset := range [...]batch.Offset{m.start, m.synced, m.compacted} {
		b = binary.BigEndian.AppendUint64(b, uint64(offset))
	}
	return binary.BigEndian.AppendUint32(b, checksum(0, b))
}

func readMeta(fsys vfs.FS, path string) (meta, error) {
	b, err := vfs.ReadFile(fsys, path)
	if err != nil {
		return meta{}, err
	}
	// Every version starts with the magic and the version, and ends in a checksum.
	body := len(b) - 4
	if body < 12 || string(b[:8]) != metaMagic || binary.BigEndian.Uint32(b[body:]) != checksum(0, b[:body]) {
		return meta{}, corruption(path, 0, "its checksum does not match")
	}
	if version := binary.BigEndian.Uint32(b[8:]); version > formatVersion {
		return meta{}, newerFormat(path, version)
	}
	if len(b) != metaSize {
		return meta{}, corruption(path, 0, "it has %d bytes, not %d", len(b), metaSize)
	}
	offset := func(pos int) batch.Offset { return batch.Offset(binary.BigEndian.Uint64(b[pos:])) }
	return meta{topicID: [16]byte(b[12:28]), start: offset(28), synced: offset(36), compacted: offset(44)}, nil
}

func checksum(seed uint32, b []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), b)
}

// metaFile overwrites an existing meta file, which it keeps open until closed.
type metaFile struct {
	fs   vfs.FS
	path string
	file vfs.File
	buf  [metaSize]byte
}

func (f *metaFile) write(m meta) (err error) {
	if f.file == nil {
		if f.file, err = f.fs.Open(f.path); err != nil {
			return err
		}
	}
	_, err = f.file.WriteAt(m.appendTo(f.buf[:0]), 0)
	return err
}

func (f *metaFile) writeAndSync(m meta) error {
	if err := f.write(m); err != nil {
		return err
	}
	return f.file.Sync()
}

func (f *metaFile) close() {
	if f.file != nil {
		_ = f.file.Close() // Whatever had to be durable was synced.
		f.file = nil
	}
}

// create makes the folder and its meta file durable. That comes before the
// first segment, so segments without a meta file always mean damage. The
// caller holds l.appendMu.
func (l *Log) create() error {
	if l.created {
		return nil
	}
	l.syncMu.Lock()
	defer l.syncMu.Unlock()
	if err := l.Err(); err != nil {
		return err
	}
	if err := vfs.WriteFile(l.fs, l.metaFile.path, l.meta.appendTo(nil)); err != nil {
		return l.report(err)
	}
	if err := l.fs.SyncDir(filepath.Dir(l.dir)); err != nil {
		return l.report(err)
	}
	l.created = true
	return nil
}
