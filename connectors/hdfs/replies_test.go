//go:build integration

package hdfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"sync"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// afterEachLostReply makes a call again and again, losing the NameNode's first
// reply to it, then its second, and so on until the call succeeds.
func afterEachLostReply(t *testing.T, o options, try func(round int, faulty *tableStore, arm func()) error) {
	for round := 0; ; round++ {
		authority, root, err := splitPath(o.Path)
		must(t, err)
		address, loseAfter := relay(t, authority)
		faulty := mustOpen(t, options{Path: scheme + address + root})
		err = try(round, faulty, func() { loseAfter <- round })
		faulty.close()
		if err == nil && round == 0 {
			t.Fatal("no reply was lost")
		} else if err == nil {
			return
		}
		wantRetriable(t, err, "lost the connection")
	}
}

// relay passes one connection on to target. Once it is sent a number, it passes so
// many more replies, and hangs up in place of the next.
func relay(t *testing.T, target string) (address string, loseAfter chan<- int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server, err := net.Dial("tcp", target)
	must(t, err)
	armed := make(chan int, 1)
	var copies sync.WaitGroup
	copies.Go(func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		copies.Go(func() { _, _ = io.Copy(server, client) })
		for left, reply := -1, make([]byte, 64<<10); ; left-- {
			n, err := server.Read(reply)
			select {
			case left = <-armed:
			default:
			}
			if err != nil || left == 0 {
				return
			}
			_, _ = client.Write(reply[:n])
		}
	})
	t.Cleanup(func() {
		listener.Close()
		server.Close()
		copies.Wait()
	})
	return listener.Addr().String(), armed
}

func TestAnObjectIsWholeOrAbsentWhicheverReplyIsLost(t *testing.T) {
	o := options{Path: sharedPath(t)}
	sound, madeUnawares := mustOpen(t, o), false
	afterEachLostReply(t, o, func(round int, faulty *tableStore, arm func()) error {
		name := fmt.Sprint("f/", round)
		arm()
		createErr := faulty.Create(t.Context(), name, []byte("first"))
		want := "second"
		if err := sound.Create(t.Context(), name, []byte("second")); errors.Is(err, fs.ErrExist) {
			want, madeUnawares = "first", madeUnawares || createErr != nil
		} else if must(t, err); createErr == nil {
			t.Fatal("an object was created twice")
		}
		if got, err := sound.Read(t.Context(), name); err != nil || string(got) != want {
			t.Fatalf("read %q, %v; want %q", got, err, want)
		}
		return createErr
	})
	if !madeUnawares {
		t.Error("the reply to the rename was never lost")
	}
}

func TestAFileIsPublishedOnceWhicheverReplyIsLost(t *testing.T) {
	o := options{Path: sharedPath(t)}
	sound := mustOpen(t, o)
	afterEachLostReply(t, o, func(round int, faulty *tableStore, arm func()) error {
		name := fmt.Sprint(round, "/file")
		handles, err := sound.Stage(t.Context(), 1, []string{name}, func(_ int, w io.Writer) error {
			_, err := io.WriteString(w, "rows")
			return err
		})
		must(t, err)
		files := []store.File{{Path: name, Handle: handles[0]}}
		arm()
		publishErr := faulty.Publish(t.Context(), files)
		must(t, sound.Publish(t.Context(), files))
		sizes, err := sound.Files(t.Context())
		if must(t, err); len(sizes) != round+1 || sizes[name] != int64(len("rows")) {
			t.Fatalf("the table holds %v", sizes)
		}
		return publishErr
	})
}
