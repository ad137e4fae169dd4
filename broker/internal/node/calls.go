package node

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/cluster"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/timing"
)

const (
	// changeTimeout bounds a change to the metadata, and tryTimeout one try at it.
	changeTimeout = 15 * time.Second
	tryTimeout    = 4 * time.Second
	// The pause between tries doubles from the first of these to the second.
	minPause, maxPause = time.Millisecond, 50 * time.Millisecond
)

// call is a message to the controller. Like reply, it crosses the network as
// JSON, so its fields are only ever added to.
type call struct {
	Heartbeat *controller.Heartbeat `json:",omitempty"`
	Request   *controller.Request   `json:",omitempty"`
	// DryRun decides the request but commits nothing.
	DryRun bool `json:",omitempty"`
}

type reply struct {
	// Version is that of the controller's metadata, with the change in it.
	Version meta.Version
	Code    int16  `json:",omitempty"`
	Message string `json:",omitempty"`
	// Removed tells the sender of a heartbeat that no broker has its id.
	Removed bool `json:",omitempty"`

	Topic       *meta.Topic       `json:",omitempty"`
	ProducerIDs *meta.ProducerIDs `json:",omitempty"`
}

func (r reply) with(err error) reply {
	if r.Code = errcode.Of(err); err != nil {
		r.Message = err.Error()
	}
	return r
}

func (r reply) err() error {
	if r.Code == 0 {
		return nil
	}
	return errcode.Errorf(kerr.TypedErrorForCode(r.Code), "%s", r.Message)
}

// change has the controller carry out a request, and waits until this node has
// acted on the metadata that the answer, or the refusal, was based on.
func (n *Node) change(ctx context.Context, req controller.Request, dryRun bool) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	got, err := n.ask(ctx, call{Request: &req, DryRun: dryRun})
	// The change stands even if this node is slow to see it.
	_ = n.applied.Await(ctx, func(s *meta.State) bool { return s.Version() >= got.Version })
	return got, err
}

// ask gets an answer from the controller, wherever that is or comes to be.
// REQUEST_TIMED_OUT means that the outcome is unknown.
func (n *Node) ask(ctx context.Context, c call) (reply, error) {
	var unknown error
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		got, err := n.try(ctx, c)
		if err == nil && got.Code == kerr.RequestTimedOut.Code {
			err = got.err()
		}
		switch {
		case err == nil && got.Code != 0 && unknown != nil && refusedIfRepeated(c.Request):
			return got, errcode.Errorf(kerr.RequestTimedOut, "the change may or may not have been made: %w; then: %s", unknown, got.Message)
		case err == nil:
			return got, got.err()
		case !errors.Is(err, cluster.ErrNoController):
			unknown = err
		}
		if !timing.Sleep(ctx, pause) {
			if unknown != nil {
				return reply{}, errcode.Errorf(kerr.RequestTimedOut, "the change may or may not take effect: %v", unknown)
			}
			return reply{}, errcode.Errorf(kerr.RequestTimedOut, "%w", err)
		}
	}
}

// refusedIfRepeated reports whether a request that has been carried out is refused when repeated.
func refusedIfRepeated(req *controller.Request) bool {
	return req != nil && (req.DeleteTopic != nil || req.GrowTopic != nil || req.Remove != nil || req.Moves != nil)
}

func (n *Node) try(ctx context.Context, c call) (got reply, err error) {
	if t := n.term.Load(); t != nil {
		return t.answer(c), nil
	}
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	data, err := json.Marshal(c)
	if err == nil {
		data, err = n.cluster.Call(ctx, data)
	}
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	return got, err
}

func (n *Node) serveCall(_ context.Context, request []byte) ([]byte, bool) {
	t := n.term.Load()
	if t == nil {
		return nil, false
	}
	var c call
	var got reply
	if err := json.Unmarshal(request, &c); err != nil {
		got = got.with(errcode.Errorf(kerr.InvalidRequest, "the controller cannot read the request: %w", err))
	} else {
		got = t.answer(c)
	}
	data, err := json.Marshal(got)
	return data, err == nil
}
