package storetest

import (
	"context"
	"io"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// Call is one step of a store's work: a method, and the name, folder, path or
// handle that it acts on.
type Call struct{ Method, Target string }

// Hook stands between a caller and a store. It may pause, skip do, drop do's
// result, or keep do to run later, as a request delayed in the network would.
type Hook func(call Call, do func() error) error

// Intercept passes every call of s through hook. A call on several things is
// made as one call on each, so that a fault can strike part of the way through.
func Intercept(s store.Store, hook Hook) store.Store { return intercepted{s, hook} }

type intercepted struct {
	inner store.Store
	hook  Hook
}

// fetch returns a result only with a reply that the hook let through.
func fetch[T any](hook Hook, call Call, do func() (T, error)) (T, error) {
	var result, none T
	err := hook(call, func() (err error) {
		result, err = do()
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

func (s intercepted) Create(ctx context.Context, name string, data []byte) error {
	return s.hook(Call{"Create", name}, func() error { return s.inner.Create(ctx, name, data) })
}

func (s intercepted) Read(ctx context.Context, name string) ([]byte, error) {
	return fetch(s.hook, Call{"Read", name}, func() ([]byte, error) { return s.inner.Read(ctx, name) })
}

func (s intercepted) List(ctx context.Context, folder string) ([]string, error) {
	return fetch(s.hook, Call{"List", folder}, func() ([]string, error) { return s.inner.List(ctx, folder) })
}

func (s intercepted) Delete(ctx context.Context, names []string) error {
	return s.each("Delete", names, func(one []string) error { return s.inner.Delete(ctx, one) })
}

func (s intercepted) Stage(ctx context.Context, owner int64, paths []string, write func(int, io.Writer) error) ([]store.Handle, error) {
	var handles []store.Handle
	for i, path := range paths {
		staged, err := fetch(s.hook, Call{"Stage", path}, func() ([]store.Handle, error) {
			return s.inner.Stage(ctx, owner, paths[i:i+1], func(_ int, w io.Writer) error { return write(i, w) })
		})
		if err != nil {
			return nil, err
		}
		handles = append(handles, staged...)
	}
	return handles, nil
}

func (s intercepted) Staged(ctx context.Context) ([]store.Staged, error) {
	return fetch(s.hook, Call{Method: "Staged"}, func() ([]store.Staged, error) { return s.inner.Staged(ctx) })
}

func (s intercepted) Publish(ctx context.Context, files []store.File) error {
	for i, file := range files {
		if err := s.hook(Call{"Publish", file.Path}, func() error { return s.inner.Publish(ctx, files[i:i+1]) }); err != nil {
			return err
		}
	}
	return nil
}

func (s intercepted) Discard(ctx context.Context, handles []store.Handle) error {
	for i, handle := range handles {
		if err := s.hook(Call{"Discard", string(handle)}, func() error { return s.inner.Discard(ctx, handles[i:i+1]) }); err != nil {
			return err
		}
	}
	return nil
}

func (s intercepted) Files(ctx context.Context) (map[string]int64, error) {
	return fetch(s.hook, Call{Method: "Files"}, func() (map[string]int64, error) { return s.inner.Files(ctx) })
}

func (s intercepted) Open(ctx context.Context, path string, offset int64) (io.ReadCloser, error) {
	return fetch(s.hook, Call{"Open", path}, func() (io.ReadCloser, error) { return s.inner.Open(ctx, path, offset) })
}

func (s intercepted) Remove(ctx context.Context, paths []string) error {
	return s.each("Remove", paths, func(one []string) error { return s.inner.Remove(ctx, one) })
}

func (s intercepted) Mark(ctx context.Context, paths []string) error {
	return s.each("Mark", paths, func(one []string) error { return s.inner.Mark(ctx, one) })
}

func (s intercepted) each(method string, targets []string, do func(one []string) error) error {
	for i, target := range targets {
		if err := s.hook(Call{method, target}, func() error { return do(targets[i : i+1]) }); err != nil {
			return err
		}
	}
	return nil
}

func (s intercepted) Close() error { return s.inner.Close() }
