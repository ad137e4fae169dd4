package hdfs

import (
	"io"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

const (
	// placements bounds the tries at finding DataNodes that take a file.
	placements = 24
	// fullPlacements is how many of those ask for every replica.
	fullPlacements = 4
	// minReplicas is the fewest that a file is written with when it asks for more.
	minReplicas = 2
)

// writeFile makes a file that is on the disks of its DataNodes, and closed.
// After an error, the caller removes what there is of it.
func (s *tableStore) writeFile(name string, replication int, write func(io.Writer) error) error {
	w := &fileWriter{store: s, name: name, wanted: replication}
	err := w.create(replication)
	if err == nil {
		err = write(w)
	}
	if err == nil {
		err = w.finish()
	}
	if err != nil && w.file != nil {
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
	// replicas is less than wanted if that many DataNodes could not be found.
	wanted, replicas int
	written          int64
}

func (w *fileWriter) create(replicas int) (err error) {
	w.replicas = replicas
	w.file, err = w.store.client.CreateFile(w.name, replicas, w.store.blockSize, 0o666&^w.store.umask)
	return err
}

func (w *fileWriter) Write(p []byte) (n int, err error) {
	for n < len(p) {
		room := w.store.blockSize - w.written%w.store.blockSize
		piece := p[n:][:min(int64(len(p)-n), room)]
		if w.written == 0 {
			err = w.place(piece)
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

// place writes the first bytes of the file. For ten minutes after a DataNode
// dies the NameNode still offers it, and the client cannot ask for others. So
// the file is begun again until it gets live ones, and if need be on one fewer,
// for a cluster that has no more DataNodes than replicas.
func (w *fileWriter) place(first []byte) error {
	giveUp := time.Now().Add(w.store.sockets.timeout)
	for try := 1; ; try++ {
		_, err := w.file.Write(first)
		if !hdfs.IsErrWritePipelineFailed(err) || try == placements || time.Now().After(giveUp) {
			return err
		}
		replicas := w.wanted
		if try >= fullPlacements && replicas > minReplicas {
			replicas--
		}
		if err := w.store.client.Remove(w.name); err != nil {
			return err
		}
		if err := w.create(replicas); err != nil {
			return err
		}
	}
}

func (w *fileWriter) finish() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	// The NameNode closes a file only once a DataNode has reported its last block.
	giveUp := time.Now().Add(w.store.sockets.timeout)
	err := w.file.Close()
	for pause := time.Millisecond; hdfs.IsErrReplicating(err) && time.Now().Before(giveUp); pause = min(2*pause, 100*time.Millisecond) {
		time.Sleep(pause)
		err = w.file.Close()
	}
	if err != nil || w.replicas == w.wanted {
		return err
	}
	return w.store.client.SetReplication(w.name, uint16(w.wanted))
}

