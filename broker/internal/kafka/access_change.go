package kafka

import (
	"context"
	"fmt"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
)

// accessToAlter returns the users and the ACLs to a client that may change them.
// They are the controller's, so that a deletion misses nothing that was just added.
func (s *Server) accessToAlter(ctx context.Context, from client) (*meta.Access, error) {
	if err := from.need(auth.Alter, auth.Cluster()); err != nil {
		return nil, err
	}
	return s.node.LatestAccess(ctx)
}

// changeAccess makes a change that has been checked, and logs who asked for it.
func (s *Server) changeAccess(ctx context.Context, from client, change meta.AccessChange) error {
	if change.Empty() {
		return nil
	}
	if err := s.node.Change(ctx, controller.Request{Access: &change}, false); err != nil {
		return err
	}
	logger := s.logger.With("by", from.User(), "client", from.host)
	for _, login := range change.RemoveLogins {
		logger.Info("deleted a password", "user", login.User, "mechanism", login.Mechanism.String())
	}
	for _, c := range change.SetCredentials {
		logger.Info("set a password", "user", c.User, "mechanism", c.Mechanism.String())
	}
	for _, acl := range change.RemoveACLs {
		logger.Info("deleted an ACL", "acl", aclText(acl))
	}
	for _, acl := range change.AddACLs {
		logger.Info("added an ACL", "acl", aclText(acl))
	}
	return nil
}

func aclText(acl meta.ACL) string {
	return fmt.Sprintf("%s %s at %s %s on %s %s %s", acl.Permission, acl.Principal, acl.Host, acl.Operation, acl.Pattern, acl.Resource, acl.Name)
}
