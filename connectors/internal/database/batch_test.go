package database

import (
	"context"
	"errors"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
)

// failing adds one record, and fails.
type failing struct{ err error }

func (f failing) Fill(_ context.Context, batch *Batch) error {
	batch.RawStr("kv")
	return errors.Join(batch.Add(1, nil), f.err)
}

func (failing) Position() []byte { return []byte("1") }

func TestRecordsComeBeforeTheErrorThatFollowsThem(t *testing.T) {
	cause := errors.New("the connection was cut")
	b := NewBatcher(failing{cause}, sdk.SourceTask{MaxRecordBytes: 2}, BatchBytes)
	batch, err := b.Read(t.Context())
	if err != nil || len(batch.Records) != 1 || string(batch.Records[0].Key) != "k" || string(batch.Records[0].Value) != "v" {
		t.Fatalf("got %+v, %v", batch, err)
	}
	if _, err := b.Read(t.Context()); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
