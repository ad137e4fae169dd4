package log

// Size is the bytes of all the log's batches. Indexes and checkpoints do not count.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return totalSize(l.segments)
}
