package lake

import (
	"bufio"
	"os"
)

// spill is a scratch file that is only appended to. It is made on the first
// write and unlinked at once, so that no crash leaves it behind.
type spill struct {
	dir    string
	file   *os.File
	buffer *bufio.Writer
	size   int64
}

// Append adds data, and returns where it starts.
func (s *spill) Append(data []byte) (offset int64, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "lake-"); err != nil {
			return 0, err
		}
		s.buffer = bufio.NewWriterSize(s.file, 64<<10)
		if err := os.Remove(s.file.Name()); err != nil {
			return 0, err
		}
	}
	offset, s.size = s.size, s.size+int64(len(data))
	_, err = s.buffer.Write(data)
	return offset, err
}

func (s *spill) ReadAt(p []byte, offset int64) (int, error) {
	if err := s.buffer.Flush(); err != nil {
		return 0, err
	}
	return s.file.ReadAt(p, offset)
}

// reset drops the contents, and gives their room back to the disk.
func (s *spill) reset() {
	if s.file != nil {
		s.file.Close()
	}
	*s = spill{dir: s.dir}
}
