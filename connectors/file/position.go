package file

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/logchute/logchute/connectors/file/internal/format"
)

const (
	positionVersion = 2
	// fingerprintBytes is part of the stored format.
	fingerprintBytes = 4096
)

// mark knows what was read by its content, not by name or inode, so it holds for
// any copy of a file, compressed or not, and for no other.
type mark struct {
	// Offset counts the bytes read.
	Offset int64 `json:"offset"`
	// Head and Tail are digests of the first and the last fingerprintBytes of them.
	Head string `json:"head"`
	Tail string `json:"tail"`
}

// position is the stored state of a stream.
type position struct {
	Version int `json:"version"`
	mark
	// Lines counts the line ends that were read. Parquet has Rows instead, and its
	// mark is at the end of the file throughout.
	Lines int64 `json:"lines"`
	Rows  int64 `json:"rows,omitempty"`
	format.State

	// Origin is the name that paths matched. Generation counts the streams that
	// have had it, and is zero for one that had lost it before it was seen.
	Origin     string `json:"origin"`
	Generation int    `json:"generation"`
	// Since is when the stream was found, by the clock of its file. Rotated files
	// no newer than that are from before Logchute's time.
	Since int64 `json:"since"`

	// File, Inode and Modified describe the file that last held the stream.
	File     string `json:"file"`
	Inode    uint64 `json:"inode"`
	Modified int64  `json:"modified"`
	// Stamp is that of a compressed file which was read to its end, and spares
	// unpacking it to learn that.
	Stamp string `json:"stamp,omitempty"`
}

func decodePosition(id string, stored []byte) (position, error) {
	var p position
	// A field whose type has changed fails alone, and the version is still read.
	err := json.Unmarshal(stored, &p)
	switch {
	case p.Version > positionVersion:
		return p, fmt.Errorf("%s: its position is in format %d, and this Logchute reads up to %d; use a newer one", id, p.Version, positionVersion)
	case err != nil, p.Version < 1, p.Offset < 0, p.Lines < 0, p.Rows < 0:
		return p, fmt.Errorf("%s: its stored position is not that of a file source; rename the source to read it from the start", id)
	case p.Version == 1:
		p.Origin, p.Generation, p.File, p.Format = id, 1, id, format.JSONLines
	}
	return p, nil
}

func (p position) encode() []byte {
	p.Version = positionVersion
	stored, _ := json.Marshal(p) // Numbers and text always encode.
	return stored
}

// cursor is how far content has been read. The zero value is its start.
type cursor struct {
	offset int64
	// head and tail are copies of the bytes as they were read. Reading them again
	// later could fingerprint a file that has since taken this one's place.
	head, tail []byte
}

// errChanged is cured by looking for the stream again.
var errChanged = errors.New("it was rotated, truncated or rewritten while it was being read")

// cursorAt returns the cursor at an offset, or errChanged if the content is shorter.
func cursorAt(ctx context.Context, c *content, offset int64) (cursor, error) {
	n := min(offset, fingerprintBytes)
	at := cursor{offset: offset, head: make([]byte, n), tail: make([]byte, n)}
	if err := c.readFull(ctx, at.head, 0); err != nil {
		return at, err
	}
	return at, c.readFull(ctx, at.tail, offset-n)
}

// restore returns the cursor at m, or errChanged if the content is not what was read.
func (m mark) restore(ctx context.Context, c *content) (cursor, error) {
	at, err := cursorAt(ctx, c, m.Offset)
	if err == nil && m.Offset > 0 && at.mark() != m {
		err = errChanged
	}
	return at, err
}

// advance moves the cursor over the next bytes of the content.
func (c *cursor) advance(read []byte) {
	c.offset += int64(len(read))
	c.head = append(c.head, read[:min(len(read), fingerprintBytes-len(c.head))]...)

	fresh := read[max(len(read)-fingerprintBytes, 0):]
	kept := c.tail[max(len(c.tail)+len(fresh)-fingerprintBytes, 0):]
	c.tail = append(append(c.tail[:0], kept...), fresh...)
}

func (c *cursor) mark() mark { return mark{c.offset, digest(c.head), digest(c.tail)} }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
