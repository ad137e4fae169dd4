package kafka

// AlterUserSCRAMCredentials, version 0.
//
// Sets and deletes passwords, and answers when every broker in service has that.
// One user's changes apply together or not at all. Unlike Kafka's, they can be to
// both mechanisms, so that no old password outlives a change of it.

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) alterUserSCRAMCredentials(ctx context.Context, from client, req *kmsg.AlterUserSCRAMCredentialsRequest) kmsg.Response {
	access, denied := s.accessToAlter(ctx, from)
	var users []string
	refusals, seen := map[string]error{}, map[meta.Login]bool{}
	judge := func(login meta.Login, err error) {
		if seen[login] {
			err = errcode.Errorf(kerr.DuplicateResource, "the request names one mechanism of user %s twice", login.User)
		}
		users, seen[login] = append(users, login.User), true
		refusals[login.User] = cmp.Or(denied, refusals[login.User], err)
	}

	var change meta.AccessChange
	for _, asked := range req.Deletions {
		login := meta.Login{User: asked.Name, Mechanism: meta.Mechanism(asked.Mechanism)}
		err := auth.CheckLogin(login)
		if err == nil && access.Credential(login) == nil {
			err = errcode.Errorf(kerr.ResourceNotFound, "user %s does not exist, or has no password for this mechanism", login.User)
		}
		judge(login, err)
		change.RemoveLogins = append(change.RemoveLogins, login)
	}
	for _, asked := range req.Upsertions {
		login := meta.Login{User: asked.Name, Mechanism: meta.Mechanism(asked.Mechanism)}
		credential, err := auth.NewCredential(login, asked.Iterations, asked.Salt, asked.SaltedPassword)
		if judge(login, err); err == nil {
			change.SetCredentials = append(change.SetCredentials, credential)
		}
	}
	change.RemoveLogins = slices.DeleteFunc(change.RemoveLogins, func(l meta.Login) bool { return refusals[l.User] != nil })
	change.SetCredentials = slices.DeleteFunc(change.SetCredentials, func(c meta.Credential) bool { return refusals[c.User] != nil })
	failure := s.changeAccess(ctx, from, change)

	resp := kmsg.NewPtrAlterUserSCRAMCredentialsResponse()
	for _, user := range distinct(users, func(user string) string { return user }) {
		err := cmp.Or(refusals[user], failure)
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}
