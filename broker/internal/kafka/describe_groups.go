package kafka

// DescribeGroups, versions 0 to 5.
//
// Describes each group's state and members, with their assignments while it is
// stable. A group that does not exist is Dead, which is no error.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) describeGroups(ctx context.Context, from client, req *kmsg.DescribeGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range distinct(req.Groups, func(id string) string { return id }) {
		out := kmsg.NewDescribeGroupsResponseGroup()
		if answer, err := s.inGroup(ctx, from, auth.Describe, id, &kmsg.DescribeGroupsRequest{Groups: []string{id}}); err != nil {
			out.Group, out.ErrorCode = id, errcode.Of(err)
		} else {
			out = answer.(*kmsg.DescribeGroupsResponse).Groups[0]
		}
		if req.IncludeAuthorizedOperations && out.ErrorCode == 0 {
			out.AuthorizedOperations = from.operations(auth.Group(id))
		}
		resp.Groups = append(resp.Groups, out)
	}
	return resp
}
