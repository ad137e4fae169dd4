package kafka

// SyncGroup, versions 0 to 5.
//
// Parks until the leader's assignment is durable, another rebalance starts, the
// client leaves or the broker closes. The broker passes assignments on unchanged.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

// firstWithProtocol is the first version that must repeat what JoinGroup chose.
const firstWithProtocol = 5

func (s *Server) syncGroup(ctx context.Context, from client, req *kmsg.SyncGroupRequest) kmsg.Response {
	if req.Version >= firstWithProtocol && (req.ProtocolType == nil || req.Protocol == nil) {
		return &kmsg.SyncGroupResponse{ErrorCode: kerr.InconsistentGroupProtocol.Code}
	}
	resp, err := s.inGroup(ctx, from, auth.Read, req.Group, req)
	if err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: errcode.Of(err)}
	}
	return resp
}
