package kafka

// ListGroups, versions 0 to 5.
//
// Lists the groups that this broker coordinates, filtered from version 4 by state
// and from version 5 by type, of which there is only "classic". It fails rather
// than leave out the groups of a partition that is not loaded.

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) listGroups(ctx context.Context, from client, req *kmsg.ListGroupsRequest) kmsg.Response {
	groups, err := s.groups.List(ctx, req)
	if !from.May(auth.Describe, auth.Cluster()) {
		groups = slices.DeleteFunc(groups, func(g kmsg.ListGroupsResponseGroup) bool { return !from.May(auth.Describe, auth.Group(g.Group)) })
	}
	return &kmsg.ListGroupsResponse{ErrorCode: errcode.Of(err), Groups: groups}
}
