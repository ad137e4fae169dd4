package kafka

// DeleteACLs, versions 0 to 3.
//
// Deletes the ACLs that the filters select, all at once, and answers when every
// broker in service has that. Each is listed under the first filter to select it.

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) deleteACLs(ctx context.Context, from client, req *kmsg.DeleteACLsRequest) kmsg.Response {
	access, denied := s.accessToAlter(ctx, from)
	left := slices.Clone(access.ACLs())
	var change meta.AccessChange
	resp := &kmsg.DeleteACLsResponse{Results: make([]kmsg.DeleteACLsResponseResult, len(req.Filters))}
	for i, asked := range req.Filters {
		out, filter := &resp.Results[i], auth.Filter{
			Resource: asked.ResourceType, Name: asked.ResourceName, Pattern: asked.ResourcePatternType,
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
		if err := cmp.Or(denied, filter.Check()); err != nil {
			out.ErrorCode, out.ErrorMessage = errcode.Of(err), errcode.Message(err)
			continue
		}
		for _, acl := range left {
			if filter.Selects(acl) {
				change.RemoveACLs = append(change.RemoveACLs, acl)
				out.MatchingACLs = append(out.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
					ResourceType: acl.Resource, ResourceName: acl.Name, ResourcePatternType: acl.Pattern,
					Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
				})
			}
		}
		left = slices.DeleteFunc(left, filter.Selects)
	}
	if err := s.changeAccess(ctx, from, change); err != nil {
		for i, out := range resp.Results {
			if out.ErrorCode == 0 {
				resp.Results[i] = kmsg.DeleteACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
			}
		}
	}
	return resp
}
