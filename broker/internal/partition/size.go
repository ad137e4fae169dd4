package partition

// Size is the bytes of the batches that this replica holds, committed or not.
func (p *Partition) Size() int64 { return p.log.Size() }
