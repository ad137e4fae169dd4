package hdfs

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// placements bounds the tries at finding DataNodes that take a block.
	placements = 32
	// fullPlacements is how many of those ask for every replica.
	fullPlacements = 4
	// minReplicas is the fewest that a block is written with when it asks for more.
	minReplicas = 2
)

// layout is how a file is spread over DataNodes.
type layout struct {
	replication int
	blockSize   int64
}

// writeFile makes a file that is on the disks of its DataNodes, and closed.
// After an error, the caller removes what there is of it.
func (s *tableStore) writeFile(name string, layout layout, write func(io.Writer) error) error {
	file, err := s.client.CreateFile(name, layout.replication, layout.blockSize, 0o666&^s.umask)
	if err != nil {
		return err
	}
	w := &fileWriter{store: s, name: name, file: file, layout: layout}
	if err = write(w); err == nil {
		err = w.finish()
	}
	if err != nil {
		_ = w.file.Abandon() // This ends the client's goroutines, whatever the NameNode says.
	}
	return err
}

// fileWriter syncs every block of a file. The client syncs only the block that
// it is writing, and only when asked.
type fileWriter struct {
	store *tableStore
	name  string
	file  *hdfs.FileWriter
	layout
	// short is set once the file asks for one replica fewer than its layout.
	short   bool
	written int64
}

func (w *fileWriter) Write(p []byte) (n int, err error) {
	if w.written == 0 && len(p) > 0 {
		if err := w.refuseErasureCoding(); err != nil {
			return 0, err
		}
	}
	for n < len(p) {
		room := w.blockSize - w.written%w.blockSize
		piece := p[n:][:min(int64(len(p)-n), room)]
		if room == w.blockSize {
			err = w.beginBlock(piece)
		} else {
			_, err = w.file.Write(piece)
		}
		if err == nil && int64(len(piece)) == room {
			err = w.file.Sync()
		}
		if err != nil {
			return n, err
		}
		n += len(piece)
		w.written += int64(len(piece))
	}
	return n, nil
}

// refuseErasureCoding keeps the client from writing a striped file as if it were
// replicated. It asks the file, since a folder's policy can change at any time.
func (w *fileWriter) refuseErasureCoding() error {
	info, err := w.store.client.Stat(w.name)
	if err == nil && erasureCoded(info) {
		return sdk.Permanent(fmt.Errorf("the folder has an erasure coding policy, which is not supported; run `hdfs ec -setPolicy -replicate -path %s`", w.store.ledger))
	}
	return err
}

// beginBlock writes the first bytes of a block. For ten minutes after a DataNode
// dies the NameNode still offers it, and the client cannot ask for others. So
// the block is begun again until it gets live ones, and if need be on one fewer,
// for a cluster that has no more DataNodes than replicas.
func (w *fileWriter) beginBlock(first []byte) error {
	giveUp := time.Now().Add(w.store.sockets.timeout)
	for try := 1; ; try++ {
		_, err := w.file.Write(first)
		// A NameNode also gives no block while an earlier one is unreported, and the
		// client cannot simply ask again.
		class, _ := exception(err)
		failed, early := hdfs.IsErrWritePipelineFailed(err), class == "NotReplicatedYetException"
		if !failed && !early || try == placements || time.Now().After(giveUp) {
			return err
		}
		if failed && w.file.Abandon() != nil {
			return err
		}
		if err := w.reopen(failed && !w.short && try >= fullPlacements && w.replication > minReplicas); err != nil {
			return err
		}
	}
}

// reopen goes on from where the next block was to start.
func (w *fileWriter) reopen(shorten bool) (err error) {
	client := w.store.client
	if err := w.recoverLease(); err != nil {
		return err
	}
	if shorten {
		w.short = true
		if err := client.SetReplication(w.name, uint16(w.replication-1)); err != nil {
			return err
		}
	}
	w.repeatWhile(func() bool {
		var file *hdfs.FileWriter
		if file, err = client.Append(w.name); err == nil {
			w.file = file
		}
		_, message := exception(err)
		return strings.Contains(message, "replicated yet")
	})
	return err
}

func (w *fileWriter) finish() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	// The NameNode closes a file only once DataNodes have reported its blocks. A
	// second Close leaves out the last block's length, and so may never succeed.
	err := w.file.Close()
	if hdfs.IsErrReplicating(err) {
		err = w.recoverLease()
	}
	if err != nil || !w.short {
		return err
	}
	return w.store.client.SetReplication(w.name, uint16(w.replication))
}

// recoverLease has the NameNode close the file, and checks that all of it is
// there: a block that was abandoned may have been one that was already written.
func (w *fileWriter) recoverLease() (err error) {
	closed := false
	w.repeatWhile(func() bool {
		closed, err = w.store.client.RecoverLease(w.name)
		class, _ := exception(err)
		return !closed && err == nil || class == "AlreadyBeingCreatedException"
	})
	if err != nil {
		return err
	}
	info, err := w.store.client.Stat(w.name)
	if err == nil && (!closed || info.Size() != w.written) {
		return fmt.Errorf("the DataNodes have not confirmed the %d bytes of %s; the file will be written again", w.written, w.name)
	}
	return err
}

// repeatWhile asks the NameNode again, until the timeout, while it is waiting for
// DataNodes. A cancellation makes the next try fail.
func (w *fileWriter) repeatWhile(waiting func() bool) {
	giveUp := time.Now().Add(w.store.sockets.timeout)
	for pause := time.Millisecond; waiting() && time.Now().Before(giveUp); pause = min(2*pause, 500*time.Millisecond) {
		time.Sleep(pause)
	}
}
