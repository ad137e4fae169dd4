package host

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
)

const (
	// longestBriefCall bounds the calls that have next to nothing to do: a ping,
	// and a close.
	longestBriefCall = 15 * time.Second
	// exitPatience is how long a process that is ending gets to do so.
	exitPatience = 3 * time.Second
	noLimit      = time.Duration(1<<63 - 1)
)

var (
	errStopped = errors.New("was stopped")
	// errFinished is a stop that lets the process exit by itself.
	errFinished = fmt.Errorf("%w", errStopped)
)

// process is one run of a plugin's program.
type process struct {
	name    string
	timeout time.Duration
	output  *output
	// life ends, with the reason, once the process is of no more use. Then it is
	// killed, and gone is closed.
	life context.Context
	end  context.CancelCauseFunc
	gone chan struct{}

	conn      *grpc.ClientConn
	described *pb.DescribeResponse
	// lastID numbers its readers and writers.
	lastID atomic.Uint64
}

func (p *process) alive() bool { return p.life.Err() == nil }

func (p *process) kill(cause error) {
	p.end(cause)
	<-p.gone
}

func (p *process) stop() { p.kill(errFinished) }

func (p *process) cause() error { return p.blame(context.Cause(p.life)) }

func (p *process) blame(err error) error {
	return p.output.redactError(fmt.Errorf("plugin %s %w", p.name, err))
}

// broke gives up on a process whose connection failed. Most often it is dying,
// and how it died is the better explanation.
func (p *process) broke(ctx context.Context, err error) {
	select {
	case <-p.life.Done():
	case <-ctx.Done():
	case <-time.After(exitPatience):
		first, _, _ := strings.Cut(err.Error(), "\n")
		p.end(errors.New("broke the plugin protocol: " + first))
	}
}

// misbehaved gives up on a process whose reply makes no sense.
func (p *process) misbehaved(err error) error {
	p.kill(fmt.Errorf("has a bug: %w", err))
	return p.cause()
}

// ping notices a process that is frozen while no call has a limit, or none is
// being made. It returns when the process is given up.
func (p *process) ping() {
	limit := min(p.timeout, longestBriefCall)
	for {
		select {
		case <-p.life.Done():
			return
		case <-time.After(limit / 4):
		}
		timer := time.AfterFunc(limit, func() { p.end(fmt.Errorf("hung: it has answered nothing for %s", limit)) })
		_, err := pb.NewPluginClient(p.conn).Describe(p.life, &pb.DescribeRequest{})
		if timer.Stop(); err != nil {
			p.broke(context.Background(), err)
		}
	}
}

// call makes a call that may take up to limit. If the fault is the process's, it
// returns once that is gone, so that nothing of the call can still take effect.
func call[Request, Response any](ctx context.Context, p *process, name string, limit time.Duration,
	method func(context.Context, *Request, ...grpc.CallOption) (*Response, error), request *Request,
) (*Response, error) {
	defer time.AfterFunc(limit, func() {
		advice := "; if it needs longer, raise plugin.timeout"
		if limit < p.timeout {
			advice = ", or else the call before it takes no notice of being cancelled"
		}
		p.end(fmt.Errorf("hung: %s had not returned after %s%s", name, limit, advice))
	}).Stop()
	response, err := method(ctx, request)
	if err != nil {
		if p.broke(ctx, err); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		<-p.gone
		return nil, p.cause()
	}
	if failed, ok := any(response).(interface{ GetError() *pb.Error }); ok && failed.GetError() != nil {
		return nil, p.output.redactError(wire.DecodeError(failed.GetError()))
	}
	return response, nil
}

// closeHandle closes a reader or a writer. One whose process is gone is closed
// already, and an earlier call has said why.
func (p *process) closeHandle(id uint64, method func(context.Context, *pb.CloseRequest, ...grpc.CallOption) (*pb.CloseResponse, error)) error {
	if !p.alive() {
		<-p.gone
		return nil
	}
	_, err := call(context.Background(), p, "Close", min(p.timeout, longestBriefCall), method, &pb.CloseRequest{Id: id})
	return err
}
