package kafka

// SyncGroup, versions 0 to 5.
//
// Parks until the leader's assignment is durable, another rebalance starts, the
// client leaves or the broker closes. The broker passes assignments on unchanged.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) syncGroup(ctx context.Context, from client, req *kmsg.SyncGroupRequest) kmsg.Response {
	resp, err := s.groups.Do(ctx, req.Group, from.member(), req)
	if err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: errcode.Of(err)}
	}
	return resp
}
