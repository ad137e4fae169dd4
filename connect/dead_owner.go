package connect

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
)

// owner is the connector whose letters some are.
type owner struct {
	group member.Group
	// Either source or sink is set, and table too if the sink keeps one.
	source *spec.Source
	sink   *spec.Sink
	table  table.Sink
}

// dialOwner finds a connector. The caller closes its group's client.
func dialOwner(ctx context.Context, pipeline *spec.Pipeline, name string, brokers []string, access Access) (o owner, err error) {
	if pipeline == nil {
		return o, fmt.Errorf("%w: no pipeline is given", ErrConfig)
	}
	for _, declared := range pipeline.Sources {
		if declared.Name == name {
			o.source = &declared
		}
	}
	if declared, err := findSink(pipeline, name); err == nil {
		o.sink = &declared
		o.table, _ = declared.Connector.(table.Sink)
	}
	switch {
	case o.source == nil && o.sink == nil:
		return o, fmt.Errorf("%w: pipeline %s has no source or sink %q", ErrConfig, pipeline.Name, name)
	case len(brokers) == 0:
		return o, fmt.Errorf("%w: no broker address is given", ErrConfig)
	}
	o.group.Name = pipeline.Name + "." + name
	o.group.Client, err = logclient.Dial(ctx, brokers, access)
	return o, err
}

func (o owner) kind() string {
	if o.source != nil {
		return "source"
	}
	return "sink"
}

func (o owner) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", o.kind(), o.group.Name, err)
}

// take reads the connector's letters.
func (o owner) take(ctx context.Context) (*dead.Survey, error) {
	survey, err := dead.Take(ctx, o.group.Client, o.group.Name)
	if err != nil {
		return nil, err
	}
	// A name can pass from a sink to a source, or back, and take the topic with it.
	survey.Judge(func(e dead.Entry) dead.State {
		if fromLog := survey.Origin(e) != (table.Origin{}); fromLog != (o.sink != nil) {
			return dead.Foreign
		}
		return dead.Dead
	})
	return survey, nil
}

// survey reads the connector's letters, and gives each its state.
func (o owner) survey(ctx context.Context) (*dead.Survey, error) {
	if some, err := dead.Any(ctx, o.group.Client, o.group.Name); err != nil || !some {
		return new(dead.Survey), err
	}
	if o.table != nil {
		judge, err := o.table.Judge(ctx)
		if errors.Is(err, fs.ErrNotExist) {
			judge, err = beforeNewTable, nil
		}
		if err != nil {
			return nil, err
		}
		return o.takeJudged(ctx, judge)
	}
	survey, err := o.take(ctx)
	if err == nil && o.sink != nil {
		err = o.askGroup(ctx, survey)
	}
	if err != nil {
		return nil, err
	}
	return survey, survey.ReadReceipts(ctx)
}

// beforeNewTable judges for a sink whose table has gone, and which will start anew.
func beforeNewTable(letters table.Letters, _ time.Time) table.Verdict {
	return table.Verdict{Uncommitted: letters}
}

// takeJudged reads the letters of a table, whose ledger has been read.
func (o owner) takeJudged(ctx context.Context, judge table.Judge) (*dead.Survey, error) {
	survey, err := o.take(ctx)
	if err != nil {
		return nil, err
	}
	verdict := judge(survey.Letters(survey.Entries), survey.WholeSince)
	survey.Judge(func(e dead.Entry) dead.State {
		switch origin := survey.Origin(e); {
		case verdict.Dead[origin].Has(e.Offset):
			return dead.Dead
		case verdict.Unsure[origin].Has(e.Offset):
			return dead.Unsure
		case verdict.Uncommitted[origin].Has(e.Offset):
			return dead.Uncommitted
		}
		return dead.Settled
	})
	return survey, nil
}

// askGroup finds the letters whose records a sink with no table has yet to pass.
func (o owner) askGroup(ctx context.Context, survey *dead.Survey) error {
	committed, err := o.group.Offsets(ctx)
	if err != nil {
		return err
	}
	log, err := o.topics(ctx)
	if err != nil {
		return err
	}
	survey.Judge(func(e dead.Entry) dead.State {
		origin := survey.Origin(e)
		if holds(log, origin, e) && e.Offset >= committed[origin.Partition].Offset {
			return dead.Uncommitted
		}
		return dead.Dead
	})
	return nil
}

// topics returns the bounds of a sink's topics, or of none if one has gone.
func (o owner) topics(ctx context.Context) (logclient.Snapshot, error) {
	log, err := o.group.Client.Snapshot(ctx, o.sink.Topics...)
	if errors.Is(err, logclient.ErrNoTopic) {
		return logclient.Snapshot{}, nil
	}
	return log, err
}

// holds reports whether the log still has the offset of a letter's record.
func holds(log logclient.Snapshot, origin table.Origin, e dead.Entry) bool {
	bounds := log.Partitions[origin.Partition]
	return bounds.TopicID == origin.TopicID && e.Offset >= bounds.Start && e.Offset < bounds.End
}
