package kafka

// CreateACLs, versions 0 to 3.
//
// Adds the ACLs that are valid, all at once, and answers when every broker in
// service has them. One that exists already is no error.

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) createACLs(ctx context.Context, from client, req *kmsg.CreateACLsRequest) kmsg.Response {
	denied := from.need(auth.Alter, auth.Cluster())
	var change meta.AccessChange
	refusals := make([]error, len(req.Creations))
	for i, asked := range req.Creations {
		acl := meta.ACL{
			Resource: asked.ResourceType, Name: asked.ResourceName, Pattern: asked.ResourcePatternType,
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
		if refusals[i] = cmp.Or(denied, auth.CheckACL(acl)); refusals[i] == nil {
			change.AddACLs = append(change.AddACLs, acl)
		}
	}
	failure := s.changeAccess(ctx, from, change)

	resp := kmsg.NewPtrCreateACLsResponse()
	for _, refusal := range refusals {
		err := cmp.Or(refusal, failure)
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}
