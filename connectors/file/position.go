package file

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

const (
	positionVersion = 1
	// fingerprintBytes is part of the stored format.
	fingerprintBytes = 4096
)

// position is the stored form of a cursor. It knows a file by its content, not
// by name or inode, so it holds for any copy of the file and for no other.
type position struct {
	Version int `json:"version"`
	// Offset counts the bytes read, and Lines the newlines among them.
	Offset int64 `json:"offset"`
	Lines  int64 `json:"lines"`
	// Head and Tail are digests of the first and the last fingerprintBytes of
	// what was read.
	Head string `json:"head"`
	Tail string `json:"tail"`
}

func decodePosition(stored []byte) (position, error) {
	var p position
	// A field whose type has changed fails alone, and the version is still read.
	err := json.Unmarshal(stored, &p)
	switch {
	case p.Version > positionVersion:
		return p, fmt.Errorf("its position is in format %d, and this Logchute reads up to %d; use a newer one", p.Version, positionVersion)
	case err != nil, p.Version < 1, p.Offset < 0, p.Lines < 0:
		return p, errors.New("its stored position is not that of a file source; rename the source to read it from the start")
	}
	return p, nil
}

// cursor is how far a file has been read. The zero value is its start.
type cursor struct {
	offset, lines int64
	// head and tail are copies of the bytes as they were read. Reading them again
	// later could fingerprint a file that has since taken this one's place.
	head, tail []byte
}

// restore returns the cursor at p, if the file holds what was read up to there.
func (p position) restore(file io.ReaderAt) (c cursor, same bool, err error) {
	n := min(p.Offset, fingerprintBytes)
	c = cursor{offset: p.Offset, lines: p.Lines, head: make([]byte, n), tail: make([]byte, n)}
	if _, err = file.ReadAt(c.tail, p.Offset-n); err == nil {
		_, err = file.ReadAt(c.head, 0)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return cursor{}, false, err
	}
	if err != nil || c.position() != p {
		return cursor{}, false, nil
	}
	return c, true, nil
}

// advance moves the cursor over the next bytes of the file.
func (c *cursor) advance(read []byte) {
	c.offset += int64(len(read))
	c.lines += int64(bytes.Count(read, []byte{'\n'}))
	c.head = append(c.head, read[:min(len(read), fingerprintBytes-len(c.head))]...)

	fresh := read[max(len(read)-fingerprintBytes, 0):]
	kept := c.tail[max(len(c.tail)+len(fresh)-fingerprintBytes, 0):]
	c.tail = append(append(c.tail[:0], kept...), fresh...)
}

func (c *cursor) position() position {
	return position{positionVersion, c.offset, c.lines, digest(c.head), digest(c.tail)}
}

func (p position) encode() []byte {
	stored, _ := json.Marshal(p) // Numbers and text always encode.
	return stored
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
