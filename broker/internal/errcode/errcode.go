// Package errcode pairs a Kafka error code, which a client acts on, with a
// message that a person can act on. It imports nothing from the broker.
package errcode

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

type coded struct {
	code  *kerr.Error
	cause error
}

func (e *coded) Error() string   { return e.cause.Error() }
func (e *coded) Unwrap() []error { return []error{e.code, e.cause} }

// Errorf is [fmt.Errorf] for an error that reaches clients as code.
// errors.Is(err, code) holds, and the code's own text stays out of the message.
func Errorf(code *kerr.Error, format string, args ...any) error {
	return &coded{code: code, cause: fmt.Errorf(format, args...)}
}

// Of returns the code that err carries on the wire: 0 for nil. A wait that was
// cut short is REQUEST_TIMED_OUT, which clients read as an unknown outcome.
func Of(err error) int16 {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Code
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return kerr.RequestTimedOut.Code
	}
	return kerr.UnknownServerError.Code
}

// maxMessage keeps a message that quotes a client's input within a protocol string.
const maxMessage = 2048

// Message returns err's text for a response's ErrorMessage field: nil for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	return new(fmt.Sprintf("%.*s", maxMessage, err.Error()))
}
