package kafka

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/group"
)

// member is the client as a group records it. Kafka's tools show a host as Java
// prints an address, after a slash.
func (c client) member() group.Client { return group.Client{ID: c.id, Host: "/" + c.host} }

// inGroup passes a request to the coordinator, for a client that may do op to the group.
func (s *Server) inGroup(ctx context.Context, from client, op kmsg.ACLOperation, id string, req kmsg.Request) (kmsg.Response, error) {
	if err := from.need(op, auth.Group(id)); err != nil {
		return nil, err
	}
	return s.groups.Do(ctx, id, from.member(), req)
}

// splitTopics sets apart those of a request's topics to which a client may not do op.
func splitTopics[T any](from client, op kmsg.ACLOperation, asked []T, name func(T) string) (allowed, denied []T) {
	for _, t := range asked {
		if from.need(op, auth.Topic(name(t))) == nil {
			allowed = append(allowed, t)
		} else {
			denied = append(denied, t)
		}
	}
	return allowed, denied
}

// distinct keeps the first mention of each name, so that a small request cannot
// ask for one large answer many times over.
func distinct[T any](asked []T, name func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(asked, func(item T) bool {
		repeated := seen[name(item)]
		seen[name(item)] = true
		return repeated
	})
}
