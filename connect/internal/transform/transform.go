// Package transform filters and edits JSON records.
//
// A record is never decoded as a whole. One pass checks it and finds its
// top-level members; steps add, replace and remove members; and only a record
// that changed is joined together again, from the bytes that its members came
// with. Expressions are expr-lang, with a syntax tree that is rewritten so that
// null propagates and integers stay exact.
//
// Of Logchute it may import only plugins/sdk and internal/suggest.
package transform

import (
	"fmt"

	"github.com/expr-lang/expr/vm"

	"github.com/logchute/logchute/plugins/sdk"
)

// Chain is a connector's steps, in order. It never changes, so goroutines may
// share it. The zero value passes every record, JSON or not.
type Chain struct{ steps []Step }

// NewChain returns the chain of the given steps.
func NewChain(steps ...Step) Chain { return Chain{steps} }

// Runner applies a chain, on one goroutine.
type Runner struct {
	steps  []Step
	record record
	vm     vm.VM
	// fields holds the decoded fields of the expression that is running, and
	// values what a step has read before it writes.
	fields map[string]any
	values [][]byte
}

// NewRunner returns a runner of the chain.
func (c Chain) NewRunner() *Runner { return &Runner{steps: c.steps, fields: map[string]any{}} }

// Result is what became of a batch. Using one again reuses its memory.
type Result struct {
	// Records are those that go on. One that no step changed shares its value
	// with the batch.
	Records []sdk.Record
	// Filtered counts the records that a filter took out.
	Filtered int64
	// Failed names the others by their place in the batch.
	Failed []sdk.Rejection
	// Unshared is the size of the batch's values that Records does not share.
	Unshared int64

	kept    []sdk.Record
	origins []int
	values  []byte
}

// Origin returns the place in the batch of Records[i].
func (r *Result) Origin(i int) int {
	if len(r.origins) == 0 {
		return i
	}
	return r.origins[i]
}

// Reset lets go of the batch, and keeps the result's own memory.
func (r *Result) Reset() {
	clear(r.kept)
	*r = Result{Failed: r.Failed[:0], kept: r.kept[:0], origins: r.origins[:0], values: r.values[:0]}
}

// Apply transforms a batch into out, and leaves the batch as it is.
//
// The records that have been rejected already, given in the order of their
// indexes, go through no step and count as failed.
func (r *Runner) Apply(batch []sdk.Record, out *Result, rejected ...sdk.Rejection) {
	out.Reset()
	if len(r.steps) == 0 && len(rejected) == 0 {
		out.Records = batch
		return
	}
	for i, record := range batch {
		if len(rejected) > 0 && rejected[0].Index == i {
			out.Unshared += int64(len(record.Value))
			out.Failed, rejected = append(out.Failed, rejected[0]), rejected[1:]
			continue
		}
		if record.Value != nil && len(r.steps) > 0 {
			keep, err := r.run(record.Value)
			if !keep || r.record.changed {
				out.Unshared += int64(len(record.Value))
			}
			switch {
			case err != nil:
				out.Failed = append(out.Failed, sdk.Rejection{Index: i, Reason: err.Error()})
				continue
			case !keep:
				out.Filtered++
				continue
			case r.record.changed:
				start := len(out.values)
				out.values = r.record.members.appendTo(out.values)
				record.Value = out.values[start:len(out.values):len(out.values)]
			}
		}
		out.kept, out.origins = append(out.kept, record), append(out.origins, i)
	}
	out.Records = out.kept
}

func (r *Runner) run(value []byte) (keep bool, err error) {
	if err := r.record.reset(value); err != nil {
		return false, err
	}
	for i, step := range r.steps {
		if keep, err := step.apply(r); err != nil {
			return false, fmt.Errorf("transform %d: %w", i+1, err)
		} else if !keep {
			return false, nil
		}
	}
	return true, nil
}
