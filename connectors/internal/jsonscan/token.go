// Package jsonscan validates a JSON record and finds where its values are. It is
// the one judge of what is JSON, for the sources that mark bad lines and for the
// sinks that set them aside. It imports nothing of Logchute.
//
// A scan has two passes. The first uses vector instructions, where there are any,
// to list each byte at which reading a string has to stop. The second follows the
// grammar, and takes each string's end from that list, so that it can start on one
// member before it has finished with the last.
package jsonscan

import "fmt"

// Kind is the kind of a JSON value.
type Kind uint8

// The kinds of JSON value.
const (
	Null Kind = iota
	Bool
	Number
	String
	Array
	Object
)

// Flags are what a scan noticed of a string or a number.
type Flags uint8

const (
	// Escaped is a string with a backslash.
	Escaped Flags = 1 << iota
	// LoneSurrogate is a string that UTF-8 cannot hold.
	LoneSurrogate
	// Fraction is a number with a point.
	Fraction
	// Exponent is a number with an e.
	Exponent
	// Marked is never set by a scan, and means what the caller likes.
	Marked
)

// Token locates one value, with its key if it is in an object.
type Token struct {
	// KeyStart and KeyEnd are inside the quotes.
	KeyStart, KeyEnd uint32
	// Start and End include a string's quotes.
	Start, End uint32
	// Next is the token after all that this value contains.
	Next            uint32
	Kind            Kind
	Flags, KeyFlags Flags
}

// SyntaxError says why a record is not one JSON value in UTF-8.
type SyntaxError struct {
	// Offset counts the bytes before the fault.
	Offset  int
	Problem string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: %s", e.Offset, e.Problem)
}
