package coordinator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/txn"
)

// callTimeout bounds a call, so that its caller looks again for who should get it.
const callTimeout = 4 * time.Second

// peerCall is a message from one broker to another, or to itself. Like peerReply,
// it crosses the network as JSON, so its fields are only ever added to.
type peerCall struct {
	Add  *txn.Add `json:",omitempty"`
	Mark *marking `json:",omitempty"`
}

type peerReply struct {
	// Outcomes has one for an Add, and one for each partition of a Mark.
	Outcomes         []outcome
	CoordinatorEpoch batch.LeaderEpoch `json:",omitempty"`
}

type outcome struct {
	Code    int16  `json:",omitempty"`
	Message string `json:",omitempty"`
}

func outcomeOf(err error) outcome {
	if err == nil {
		return outcome{}
	}
	return outcome{errcode.Of(err), err.Error()}
}

func (o outcome) err() error {
	if o.Code == 0 {
		return nil
	}
	return errcode.Errorf(kerr.TypedErrorForCode(o.Code), "%s", o.Message)
}

// Enlist has a [txn.Add] served wherever its coordinator is, and returns that
// coordinator's epoch. If asking again may help, the error is COORDINATOR_NOT_AVAILABLE.
func (s *Service) Enlist(ctx context.Context, req txn.Add) (batch.LeaderEpoch, error) {
	var got peerReply
	b, err := s.transactions.find(ctx, req.ID)
	if err == nil {
		got, err = s.call(ctx, b.ID, peerCall{Add: &req})
	}
	if err == nil {
		if err = got.Outcomes[0].err(); !kerr.IsRetriable(err) && !errors.Is(err, kerr.ConcurrentTransactions) {
			return got.CoordinatorEpoch, err
		}
	}
	return batch.NoLeaderEpoch, errcode.Errorf(kerr.CoordinatorNotAvailable, "the coordinator of the transaction cannot answer yet: %v", err)
}

// call returns a reply with as many outcomes as the call needs.
func (s *Service) call(ctx context.Context, to meta.NodeID, c peerCall) (got peerReply, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if to == s.node.ID() {
		return s.answer(ctx, c), nil
	}
	b, known := s.node.Metadata().Broker(to)
	if !known {
		return got, kerr.LeaderNotAvailable
	}
	data, err := json.Marshal(c)
	if err == nil {
		data, err = s.node.Cluster().CallBroker(ctx, b.Directory, data)
	}
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	if err == nil && (c.Add != nil && len(got.Outcomes) != 1 || c.Mark != nil && len(got.Outcomes) != len(c.Mark.Partitions)) {
		err = fmt.Errorf("broker %d has answered with %d outcomes", to, len(got.Outcomes))
	}
	return got, err
}

func (s *Service) servePeer(ctx context.Context, request []byte) ([]byte, bool) {
	var c peerCall
	if json.Unmarshal(request, &c) != nil {
		return nil, false
	}
	data, err := json.Marshal(s.answer(ctx, c))
	return data, err == nil
}

func (s *Service) answer(ctx context.Context, c peerCall) (got peerReply) {
	switch {
	case c.Add != nil:
		epoch, err := s.AddPartitions(ctx, *c.Add)
		got = peerReply{[]outcome{outcomeOf(err)}, epoch}
	case c.Mark != nil:
		for _, err := range s.writeMarkers(ctx, *c.Mark) {
			got.Outcomes = append(got.Outcomes, outcomeOf(err))
		}
	}
	return got
}
