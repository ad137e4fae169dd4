package kafka

// DescribeACLs, versions 0 to 3.
//
// Lists the ACLs that a filter selects, whether or not this broker enforces them.
// Version 0 knows only literal ones.

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) describeACLs(_ context.Context, from client, req *kmsg.DescribeACLsRequest) kmsg.Response {
	filter := auth.Filter{
		Resource: req.ResourceType, Name: req.ResourceName, Pattern: req.ResourcePatternType,
		Principal: req.Principal, Host: req.Host, Operation: req.Operation, Permission: req.PermissionType,
	}
	if err := cmp.Or(from.need(auth.Describe, auth.Cluster()), filter.Check()); err != nil {
		return &kmsg.DescribeACLsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	resp := kmsg.NewPtrDescribeACLsResponse()
	var last *kmsg.DescribeACLsResponseResource
	for _, acl := range s.node.Cluster().State().Access().ACLs() {
		if !filter.Selects(acl) {
			continue
		}
		if last == nil || last.ResourceType != acl.Resource || last.ResourceName != acl.Name || last.ResourcePatternType != acl.Pattern {
			resp.Resources = append(resp.Resources, kmsg.DescribeACLsResponseResource{ResourceType: acl.Resource, ResourceName: acl.Name, ResourcePatternType: acl.Pattern})
			last = &resp.Resources[len(resp.Resources)-1]
		}
		last.ACLs = append(last.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission})
	}
	return resp
}
