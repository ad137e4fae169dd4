package kafka

// LeaveGroup, versions 0 to 5.
//
// Removes a member at once, and answers when that is durable. From version 3 it
// takes a batch, in which an instance id alone evicts a static member.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) leaveGroup(ctx context.Context, from client, req *kmsg.LeaveGroupRequest) kmsg.Response {
	single := req.Version < 3
	if single {
		req.Members = []kmsg.LeaveGroupRequestMember{{MemberID: req.MemberID}}
	}
	answer, err := s.inGroup(ctx, from, auth.Read, req.Group, req)
	if err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: errcode.Of(err)}
	}
	resp := answer.(*kmsg.LeaveGroupResponse)
	if single && resp.ErrorCode == 0 {
		resp.ErrorCode = resp.Members[0].ErrorCode
	}
	return resp
}
