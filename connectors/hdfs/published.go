package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/colinmarc/hdfs/v2"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// Files implements [store.Store].
func (s *tableStore) Files(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, s.do(ctx, func() error { return s.walk("", sizes) })
}

func (s *tableStore) walk(dir string, sizes map[string]int64) error {
	entries, err := s.readFolder(path.Join(s.root, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case name == store.LedgerFolder:
		case !entry.IsDir():
			sizes[name] = entry.Size()
		default:
			if err := s.walk(name, sizes); err != nil {
				return err
			}
		}
	}
	return nil
}

// Open implements [store.Store]. Reading ends with ctx.
func (s *tableStore) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	r := &fileReader{ctx: ctx, connection: s.connection}
	err := s.do(ctx, func() error {
		full, err := s.resolve(name)
		if err != nil {
			return err
		}
		if r.file, err = s.client.Open(full); err != nil {
			return err
		}
		if erasureCoded(r.file.Stat()) {
			return sdk.Permanent(fmt.Errorf("%s has been rewritten with erasure coding, which is not supported; read it with Hadoop's own tools", full))
		}
		_, err = r.file.Seek(offset, io.SeekStart)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

type fileReader struct {
	ctx        context.Context
	connection *connection
	file       *hdfs.FileReader
}

// Read tells the end of the file from the end of a connection, which the client
// reports alike, by the position that it has reached.
func (r *fileReader) Read(p []byte) (n int, err error) {
	if position, _ := r.file.Seek(0, io.SeekCurrent); position >= r.file.Stat().Size() {
		return 0, io.EOF
	}
	err = r.connection.do(r.ctx, func() error {
		if n, err = r.file.Read(p); errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	})
	return n, err
}

func (r *fileReader) Close() error { return r.file.Close() }

// Remove implements [store.Store]. It does not use Hadoop's trash.
func (s *tableStore) Remove(ctx context.Context, paths []string) error {
	return s.each(ctx, paths, s.remove)
}

// Mark implements [store.Store].
func (s *tableStore) Mark(ctx context.Context, paths []string) error {
	return s.each(ctx, paths, func(name string) error {
		if taken, err := s.exists(name); taken || err != nil {
			return err
		}
		if err := s.makeFolder(path.Dir(name)); err != nil {
			return err
		}
		if err := s.writeFile(name, s.marks, func(io.Writer) error { return nil }); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

// each calls visit with the full name of each of the table's paths.
func (s *tableStore) each(ctx context.Context, paths []string, visit func(name string) error) error {
	return s.do(ctx, func() error {
		for _, name := range paths {
			full, err := s.resolve(name)
			if err == nil {
				err = visit(full)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// resolve keeps a path from the ledger inside the table.
func (s *tableStore) resolve(name string) (string, error) {
	if !fs.ValidPath(name) || name == "." {
		return "", sdk.Permanent(fmt.Errorf("%q is not a file of this table", name))
	}
	return path.Join(s.root, name), nil
}
