package ledger

import (
	"context"
	"errors"
	"io/fs"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// Touch reads one entry, to see that the store has its data as well as its names.
// It returns the entry's name, which saves the next call a listing, or nothing if
// there was none to read.
func Touch(ctx context.Context, s store.Store, name string) (string, error) {
	if name == "" {
		listing, err := s.List(ctx, entries.folder())
		if err != nil || entries.highest(listing) == 0 {
			return "", err
		}
		name = entries.name(entries.highest(listing))
	}
	if _, err := s.Read(ctx, name); errors.Is(err, fs.ErrNotExist) {
		return "", nil // It has been folded into the history.
	} else if err != nil {
		return "", err
	}
	return name, nil
}
