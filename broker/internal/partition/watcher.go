package partition

// Watcher tells one goroutine when any of some partitions changes: its high
// log is synced or committed further, its leader changes, or it goes offline.
type Watcher struct {
	changed  chan struct{}
	watching map[*Partition]bool
}

// NewWatcher returns a watcher of nothing. Stop it when done.
func NewWatcher() *Watcher {
	return &Watcher{changed: make(chan struct{}, 1), watching: map[*Partition]bool{}}
}

// Watch adds a partition, if it is not watched already.
func (w *Watcher) Watch(p *Partition) {
	if w.watching[p] {
		return
	}
	w.watching[p] = true
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchers == nil {
		p.watchers = map[chan struct{}]struct{}{}
	}
	p.watchers[w.changed] = struct{}{}
}

// Changed delivers once for any number of changes since the last receive.
func (w *Watcher) Changed() <-chan struct{} { return w.changed }

// Stop ends the watch on every partition.
func (w *Watcher) Stop() {
	for p := range w.watching {
		p.mu.Lock()
		delete(p.watchers, w.changed)
		p.mu.Unlock()
	}
}

// wake tells the partition's watchers of a change. The caller holds p.mu.
func (p *Partition) wake() {
	for changed := range p.watchers {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
