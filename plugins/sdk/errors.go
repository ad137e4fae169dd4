package sdk

import (
	"errors"
	"fmt"
)

// ErrConflict is wrapped by the error of a commit that lost to another writer.
// Nothing is wrong: the runtime makes sure that it still has its partitions,
// opens a new writer and reads the uncommitted records again.
var ErrConflict = errors.New("another writer got there first")

// Permanent marks an error that trying again cannot cure. It stops the sink, or
// the source's split, that returned it. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err, or one that it wraps, is [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// OptionError blames a key of the pipeline file, so that the report can give
// its line and column.
type OptionError struct {
	// Path leads from the connector to the value, by keys and list indexes:
	// {"partition", "fields", "0"}.
	Path []string
	Err  error
}

func (e *OptionError) Error() string { return fmt.Sprintf("%s: %v", FieldPath(e.Path), e.Err) }

func (e *OptionError) Unwrap() error { return e.Err }

// RecordTooLargeError reports a record that the topic cannot take. The runtime
// stops the split before that record and tells the user how to go on.
type RecordTooLargeError struct {
	// Where locates the record for a person, such as "app.jsonl line 7".
	Where string
	Bytes int64
}

func (e *RecordTooLargeError) Error() string {
	return fmt.Sprintf("%s is a record of %d bytes", e.Where, e.Bytes)
}
