package kafka

// DeleteGroups, versions 0 to 2.
//
// Deletes groups that have no members, with their offsets, and answers when that
// is durable.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) deleteGroups(ctx context.Context, from client, req *kmsg.DeleteGroupsRequest) kmsg.Response {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for _, id := range distinct(req.Groups, func(id string) string { return id }) {
		answer, err := s.inGroup(ctx, from, auth.Delete, id, &kmsg.DeleteGroupsRequest{Groups: []string{id}})
		out := kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: errcode.Of(err)}
		if err == nil {
			out = answer.(*kmsg.DeleteGroupsResponse).Groups[0]
		}
		resp.Groups = append(resp.Groups, out)
	}
	return resp
}
