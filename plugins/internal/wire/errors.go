package wire

import (
	"errors"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/sdk"
)

// EncodeError keeps an error's text, and all that the runtime asks of it. Nil
// stays nil.
func EncodeError(err error) *pb.Error {
	if err == nil {
		return nil
	}
	encoded := &pb.Error{Message: Text(err.Error()), Permanent: sdk.IsPermanent(err), Conflict: errors.Is(err, sdk.ErrConflict)}
	if option, ok := errors.AsType[*sdk.OptionError](err); ok && option.Err != nil && len(option.Path) > 0 {
		encoded.Message, encoded.Option = Text(option.Err.Error()), option.Path
	}
	if tooLarge, ok := errors.AsType[*sdk.RecordTooLargeError](err); ok {
		encoded.RecordTooLarge = &pb.RecordTooLarge{Where: Text(tooLarge.Where), Bytes: tooLarge.Bytes}
	}
	return encoded
}

// EncodeErrors encodes each of the errors that errors.Join has put together.
func EncodeErrors(err error) (encoded []*pb.Error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			encoded = append(encoded, EncodeErrors(inner)...)
		}
	} else if err != nil {
		encoded = append(encoded, EncodeError(err))
	}
	return encoded
}

// DecodeError undoes [EncodeError].
func DecodeError(encoded *pb.Error) error {
	if encoded == nil {
		return nil
	}
	remote := &remoteError{message: encoded.Message}
	if encoded.Conflict {
		remote.causes = append(remote.causes, sdk.ErrConflict)
	}
	if tooLarge := encoded.RecordTooLarge; tooLarge != nil {
		remote.causes = append(remote.causes, &sdk.RecordTooLargeError{Where: tooLarge.Where, Bytes: tooLarge.Bytes})
	}
	var err error = remote
	if len(encoded.Option) > 0 {
		err = &sdk.OptionError{Path: encoded.Option, Err: err}
	}
	if encoded.Permanent {
		err = sdk.Permanent(err)
	}
	return err
}

type remoteError struct {
	message string
	causes  []error
}

func (e *remoteError) Error() string { return e.message }
func (e *remoteError) Unwrap() error { return errors.Join(e.causes...) }
