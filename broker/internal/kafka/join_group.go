package kafka

// JoinGroup, versions 0 to 9.
//
// Parks until the group's next generation is durable, the client leaves or the
// broker closes. From version 4 a new member is first refused with
// MEMBER_ID_REQUIRED and its id. From version 5 an instance id makes a member
// static, and from version 9 a returning static leader is told not to assign.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) joinGroup(ctx context.Context, from client, req *kmsg.JoinGroupRequest) kmsg.Response {
	resp, err := s.inGroup(ctx, from, auth.Read, req.Group, req)
	if err != nil {
		return &kmsg.JoinGroupResponse{ErrorCode: errcode.Of(err), Generation: -1, MemberID: req.MemberID}
	}
	return resp
}
