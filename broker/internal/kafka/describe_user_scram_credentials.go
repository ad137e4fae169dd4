package kafka

// DescribeUserSCRAMCredentials, version 0.
//
// Lists the mechanisms that the users named, or all, have a password for. The
// built-in user is not among them.

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) describeUserSCRAMCredentials(_ context.Context, from client, req *kmsg.DescribeUserSCRAMCredentialsRequest) kmsg.Response {
	if err := from.need(auth.Describe, auth.Cluster()); err != nil {
		return &kmsg.DescribeUserSCRAMCredentialsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	known := map[string][]kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{}
	for _, c := range s.node.Cluster().State().Access().Credentials() {
		known[c.User] = append(known[c.User], kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{Mechanism: int8(c.Mechanism), Iterations: c.Iterations})
	}
	var users []string
	for _, asked := range req.Users {
		users = append(users, asked.Name)
	}
	if len(users) == 0 {
		users = slices.Sorted(maps.Keys(known))
	}

	resp := kmsg.NewPtrDescribeUserSCRAMCredentialsResponse()
	for _, user := range distinct(users, func(user string) string { return user }) {
		var err error
		if known[user] == nil {
			err = errcode.Errorf(kerr.ResourceNotFound, "user %s does not exist", user)
		}
		resp.Results = append(resp.Results, kmsg.DescribeUserSCRAMCredentialsResponseResult{
			User: user, CredentialInfos: known[user], ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}
