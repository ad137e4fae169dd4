package serve

import (
	"context"
	"fmt"
	"io"
	"sync"
)

// handles holds the open readers or writers. A call that the host has cancelled
// runs on here, so this is what keeps the SDK's promise that Close comes last.
type handles[T io.Closer] struct {
	mu   sync.Mutex
	byID map[uint64]*handle[T]
}

type handle[T io.Closer] struct {
	// life is the context that the connector is given. As in the runtime, and unlike
	// gRPC's, it does not end when a call returns: a transaction begun with it in
	// Write is still there for Commit.
	life   context.Context
	cancel context.CancelFunc

	// inUse is shared by calls, and held alone to open and to close.
	inUse sync.RWMutex
	value T
	open  bool
}

func (h *handles[T]) open(call context.Context, id uint64, open func(context.Context) (T, error)) (err error) {
	added := &handle[T]{}
	added.life, added.cancel = context.WithCancel(context.Background())
	defer context.AfterFunc(call, added.cancel)()
	added.inUse.Lock()
	defer added.inUse.Unlock()
	h.mu.Lock()
	// The host cancels before it closes, so a close that has overtaken this shows here.
	if err = call.Err(); err == nil {
		if h.byID == nil {
			h.byID = map[uint64]*handle[T]{}
		}
		h.byID[id] = added
	}
	h.mu.Unlock()
	if err == nil {
		added.value, err = open(added.life)
		added.open = err == nil
	}
	return err
}

func (h *handles[T]) use(call context.Context, id uint64, use func(context.Context, T) error) error {
	h.mu.Lock()
	found := h.byID[id]
	h.mu.Unlock()
	if found != nil {
		found.inUse.RLock()
		defer found.inUse.RUnlock()
	}
	if found == nil || !found.open {
		return fmt.Errorf("nothing is open under the number %d", id)
	}
	defer context.AfterFunc(call, found.cancel)()
	return use(found.life, found.value)
}

func (h *handles[T]) close(id uint64) error {
	h.mu.Lock()
	found := h.byID[id]
	delete(h.byID, id)
	h.mu.Unlock()
	if found == nil {
		return nil
	}
	defer found.cancel()
	found.inUse.Lock()
	defer found.inUse.Unlock()
	if !found.open {
		return nil
	}
	found.open = false
	return found.value.Close()
}
