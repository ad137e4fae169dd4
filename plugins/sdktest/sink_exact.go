package sdktest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/logchute/logchute/plugins/sdk"
)

// The checks in this file concern only exactly-once sinks. Every writer that the
// rig opens is held to resuming where the last commit left off.

// openExact is open, for a check that is not applicable to other writers.
func (r *sinkRig) openExact(ctx context.Context, partitions ...sdk.Partition) (*sinkWriter, error) {
	w, err := r.open(ctx, partitions...)
	if err == nil && !r.exact {
		return nil, notApplicable("the sink is not exactly-once, and resumes from its group's offsets")
	}
	return w, err
}

func (r *sinkRig) checkResume(ctx context.Context) error {
	w, err := r.openExact(ctx, first, second)
	if err != nil {
		return err
	}
	r.produce(10, first, second)
	if err := errors.Join(w.land(ctx), w.close()); err != nil {
		return err
	}
	r.log[first].end.Offset += 7
	r.log[first].end.Epoch++
	if err := r.catchUp(ctx, first); err != nil {
		return err
	}
	if w, err = r.open(ctx, first); err != nil {
		return during("after a batch with no records, which must move the position too", err)
	}

	// The topic is made again, and the user says to go on.
	gap := sdk.SinkBatch{Partition: first, From: w.at[first], To: sdk.Position{TopicID: "bmV3LXRvcGljLWlkLTAwMA", Epoch: sdk.NoEpoch}, Gap: "it was made again"}
	r.log[first] = &partitionLog{end: gap.To}
	if err := w.send(ctx, gap); err != nil {
		return during("a gap", err)
	}
	if err := errors.Join(w.commit(ctx), w.close()); err != nil {
		return during("a gap", err)
	}
	return r.recover(ctx, "after a gap that leads to offset 0 of a new topic", dropsRecords+" whose offsets it has seen in an earlier topic")
}

func (r *sinkRig) checkStart(ctx context.Context) error {
	r.produce(1, first)
	w, err := r.openExact(ctx, first)
	if err != nil {
		return err
	}
	if err := errors.Join(w.land(ctx), w.close()); err != nil {
		return err
	}
	// With `start: latest`, Start is further on at every run.
	r.produce(5, second)
	r.addPartition(third)
	r.produce(5, third)
	r.start[second], r.start[third] = r.log[second].end, r.log[third].end
	if err := r.catchUp(ctx, second); err != nil {
		return during("the first writer must record all of Start, for partitions that are not its own too", err)
	}
	if err := r.catchUp(ctx, third); err != nil {
		return during("a partition that appears later must begin at Earliest", err)
	}
	return r.checkLanded(ctx, dropsRecords)
}

// checkLostReplies leaves the runtime in the dark, as a timeout does: it opens
// another writer while the last one's call has happened, or is still happening.
func (r *sinkRig) checkLostReplies(ctx context.Context) error {
	if _, err := r.openExact(ctx, first, second); err != nil { // The reply to Open is the first to be lost.
		return err
	}
	for round := range 4 {
		w, err := r.begin(ctx)
		if err != nil {
			return err
		}
		if err := w.write(ctx); err != nil {
			return err
		}
		r.doubt(w.at)
		if round == 0 {
			if _, err := w.Commit(ctx); err != nil {
				return during("Commit", err)
			}
			err = r.catchUp(ctx, first, second)
		} else {
			done := spawn(func() error { _, _ = w.Commit(ctx); return nil }) // It may lose the race.
			err = errors.Join(r.catchUp(ctx, first, second), <-done)
		}
		if err != nil {
			return during("after a commit whose reply was lost", err)
		}
		_ = w.close() // It may have lost, and then Close may fail too.
	}
	return r.recover(ctx, "after commits whose replies were lost", dropsRecords)
}

func (r *sinkRig) checkCompetition(ctx context.Context) error {
	r.produce(5, first, second)
	bystander, err := r.openExact(ctx, second)
	if err != nil {
		return err
	}
	for _, rivalCommitsFirst := range []bool{false, true} {
		r.produce(10, first)
		stale, err := r.open(ctx, first)
		if err != nil {
			return err
		}
		if err := stale.write(ctx); err != nil {
			return err
		}
		r.sink = nil // The rival is another worker.
		rival, err := r.open(ctx, first)
		if err != nil {
			return during("while another writer holds records of the partition", err)
		}
		if rivalCommitsFirst {
			if err := rival.land(ctx); err != nil {
				return err
			}
		}
		if err := wantConflict(stale.commit(ctx), "committed"); err != nil {
			return err
		}
		_ = stale.close() // As above.
		if err := errors.Join(rival.land(ctx), rival.close()); err != nil {
			return during("the writer that was opened last must win", err)
		}
	}
	if err := bystander.land(ctx); err != nil {
		return during("writers of other partitions must not fence this one", err)
	}
	return r.checkLanded(ctx, dropsRecords)
}

func wantConflict(err error, did string) error {
	if err == nil {
		return fmt.Errorf("a writer %s although another had since been opened for its partition: Open must fence earlier writers", did)
	} else if !errors.Is(err, sdk.ErrConflict) || sdk.IsPermanent(err) {
		return fmt.Errorf("a writer that was fenced must fail with a conflict that is not permanent, so that the runtime goes on: %w", err)
	}
	return nil
}

func (r *sinkRig) checkRewind(ctx context.Context) error {
	stale, err := r.openExact(ctx, first, second)
	if err != nil {
		return err
	}
	rewinder, ok := stale.Writer.(sdk.Rewinder)
	if !ok {
		return notApplicable("the sink has no Rewind")
	}
	r.produce(20, first, second)
	if err := r.catchUp(ctx, first, second); err != nil {
		return err
	}
	records := r.log[first].records[12:]
	to := map[sdk.Partition]sdk.Position{first: {TopicID: topicID, Offset: records[0].offset, Epoch: sdk.NoEpoch}}
	if err := wantConflict(rewinder.Rewind(ctx, to), "rewound"); err != nil {
		return err
	}
	w, err := r.open(ctx, first, second)
	if err != nil {
		return err
	}
	if err := w.Writer.(sdk.Rewinder).Rewind(ctx, to); err != nil {
		return during("Rewind", err)
	}
	r.crash(w)
	r.committed[first] = to[first]

	missing, _, err := r.tally(ctx)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(missing, records, func(number int, record logged) bool { return number == record.number }) {
		return fmt.Errorf("a rewind must remove just the records from its positions on, here the last %d of %s, and it removed %d in all", len(records), first, len(missing))
	}
	return r.recover(ctx, "after a rewind", dropsRecords+" that it has seen before")
}
