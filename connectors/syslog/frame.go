package syslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	// A newline ends a message that has no count. So does NUL, which Python sends.
	terminators = "\n\x00"
	// padding is no part of a message, at its end or between two.
	padding        = terminators + "\r"
	maxCountDigits = 9
)

// frame is one message as it was sent.
type frame struct {
	text []byte
	// flaw says why text is not a whole message of a size to parse.
	flaw string
}

func trimEnd(text []byte) []byte { return bytes.TrimRight(text, padding) }

func tooLong(limit int) string {
	return fmt.Sprintf("it is longer than max_message, which is %d bytes", limit)
}

// readFrames divides a stream into messages by either framing of RFC 6587, and
// yields each in memory that it goes on to reuse. A message over the limit comes
// in flawed parts. It returns why the stream ended, or nil if yield said to stop.
//
// The parser's own framers will not do: they keep no raw text, and give up on a
// stream at its first bad frame.
func readFrames(stream io.Reader, limit int, yield func(frame) bool) error {
	f := framer{in: bufio.NewReaderSize(stream, 8<<10), limit: limit, yield: yield}
	for f.err == nil {
		if count := f.start(); count > 0 {
			f.readCounted(count)
		} else {
			f.readLine()
		}
	}
	if errors.Is(f.err, errUnwanted) {
		return nil
	}
	return f.err
}

var errUnwanted = errors.New("no more is wanted")

type framer struct {
	in    *bufio.Reader
	limit int
	yield func(frame) bool
	err   error
	// counts is set once the sender has been seen to count octets.
	counts bool
	// text is the message so far, but for the parts that have been yielded.
	text  []byte
	parts int
}

// peek waits for a byte, and returns all that are at hand, or none at the end.
func (f *framer) peek() []byte {
	if f.err == nil {
		_, f.err = f.in.Peek(1)
	}
	if f.err != nil {
		return nil
	}
	ahead, _ := f.in.Peek(f.in.Buffered()) // They are there.
	return ahead
}

func (f *framer) skip(n int) { _, _ = f.in.Discard(n) } // They have been peeked.

// start begins a message, and returns its count of octets. If it has none, what
// was taken for one is left in text.
func (f *framer) start() (count int) {
	f.text, f.parts = f.text[:0], 0
	for ahead := f.peek(); ahead != nil; ahead = f.peek() {
		switch c := ahead[0]; {
		case len(f.text) == 0 && len(trimEnd(ahead[:1])) == 0:
			f.skip(1)
		case '0' <= c && c <= '9' && (c != '0' || count > 0) && len(f.text) < maxCountDigits:
			count = count*10 + int(c-'0')
			f.text = append(f.text, c)
			f.skip(1)
		case c == ' ' && count > 0:
			f.text = append(f.text, c)
			f.skip(1)
			// A line may start with a number too, but not with a number and a priority.
			if f.counts = f.counts || bytes.HasPrefix(f.peek(), []byte("<")); !f.counts {
				return 0
			}
			f.text = f.text[:0]
			return count
		default:
			return 0
		}
	}
	return 0
}

func (f *framer) readCounted(count int) {
	for left := count; left > 0; {
		ahead := f.peek()
		if ahead == nil {
			f.finish(fmt.Sprintf("the connection ended after %d of its %d bytes", count-left, count))
			return
		}
		n := min(len(ahead), left)
		f.gather(ahead[:n])
		f.skip(n)
		left -= n
	}
	f.finish("")
}

func (f *framer) readLine() {
	for ahead := f.peek(); ahead != nil; ahead = f.peek() {
		if end := bytes.IndexAny(ahead, terminators); end >= 0 {
			f.gather(ahead[:end])
			f.skip(end + 1)
			f.finish("")
			return
		}
		f.gather(ahead)
		f.skip(len(ahead))
	}
	if errors.Is(f.err, io.EOF) {
		f.finish("") // Many senders let the close end their last message.
	} else {
		f.finish("the connection broke before its end")
	}
}

// gather leaves room past the limit for a CR and a newline, which do not count.
func (f *framer) gather(more []byte) {
	for f.text = append(f.text, more...); len(f.text) > f.limit+len("\r\n"); {
		f.emitPart(f.text[:f.limit])
		f.text = append(f.text[:0], f.text[f.limit:]...)
	}
}

func (f *framer) finish(flaw string) {
	switch text := trimEnd(f.text); {
	case len(text) == 0:
	case f.parts > 0 || len(text) > f.limit:
		f.emitPart(text)
	default:
		f.emit(frame{text, flaw})
	}
}

func (f *framer) emitPart(text []byte) {
	f.parts++
	f.emit(frame{text, fmt.Sprintf("%s; this is part %d", tooLong(f.limit), f.parts)})
}

func (f *framer) emit(message frame) {
	if !errors.Is(f.err, errUnwanted) && !f.yield(message) {
		f.err = errUnwanted
	}
}
