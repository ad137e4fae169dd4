package kafka

// OffsetDelete, version 0.
//
// Deletes a group's offsets in topics that none of its members subscribes to, and
// answers when that is durable.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) offsetDelete(ctx context.Context, from client, req *kmsg.OffsetDeleteRequest) kmsg.Response {
	resp, err := s.groups.Do(ctx, req.Group, from.member(), req)
	if err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: errcode.Of(err)}
	}
	return resp
}
