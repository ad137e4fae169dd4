package kafka

// Heartbeat, versions 0 to 4.
//
// Renews a member's session, and tells it of a rebalance or that it has lost its
// place. It never waits for the disk.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) heartbeat(ctx context.Context, from client, req *kmsg.HeartbeatRequest) kmsg.Response {
	resp, err := s.inGroup(ctx, from, auth.Read, req.Group, req)
	if err != nil {
		return &kmsg.HeartbeatResponse{ErrorCode: errcode.Of(err)}
	}
	return resp
}
