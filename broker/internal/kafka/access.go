package kafka

import (
	"cmp"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/partition"
)

// refusalPause is the least time between two of a connection's refusals in the log.
const refusalPause = 10 * time.Second

// client is who sent a request.
type client struct {
	id string // as it names itself
	*caller
}

// caller is who is at the other end of a connection.
type caller struct {
	*auth.Principal
	host    string // the IP address that it connects from
	logger  *slog.Logger
	refused atomic.Int64 // when that was last logged, in Unix nanoseconds
}

// need returns nil if the client may do op to a resource. A handler asks before it
// looks the resource up, so that a refusal does not say whether it exists.
func (c client) need(op kmsg.ACLOperation, on auth.Resource) error {
	if c.May(op, on) {
		return nil
	}
	err := c.Refusal(op, on)
	// Most responses have no room for a message, so the log is where an operator
	// learns which ACL is missing.
	if now, last := time.Now().UnixNano(), c.refused.Load(); now-last > int64(refusalPause) && c.refused.CompareAndSwap(last, now) {
		c.logger.Warn("refused a request", "client_id", c.id, "error", err)
	}
	return err
}

// needToCreate is need for a new topic, which an ACL on the cluster allows too.
func (c client) needToCreate(topic string) error {
	if c.May(auth.Create, auth.Cluster()) {
		return nil
	}
	return c.need(auth.Create, auth.Topic(topic))
}

// needToCommit is need for a group's offsets in a transaction.
func (c client) needToCommit(transactionalID, group string) error {
	return cmp.Or(c.need(auth.Write, auth.TransactionalID(transactionalID)), c.need(auth.Read, auth.Group(group)))
}

// partitionFor returns a replica to a client that may do op to its topic.
func (s *Server) partitionFor(from client, op kmsg.ACLOperation, topic string, index int32) (*partition.Partition, error) {
	if err := from.need(op, auth.Topic(topic)); err != nil {
		return nil, err
	}
	return s.node.Partition(topic, index)
}

// operations answers a client that asks what it may do to a resource.
func (c client) operations(on auth.Resource) int32 {
	const (
		configs = 1<<auth.Describe | 1<<auth.DescribeConfigs | 1<<auth.AlterConfigs
		group   = configs | 1<<auth.Read | 1<<auth.Delete
		topic   = group | 1<<auth.Write | 1<<auth.Create | 1<<auth.Alter
		cluster = configs | 1<<auth.Create | 1<<auth.Alter | 1<<auth.ClusterAction | 1<<auth.IdempotentWrite
	)
	allowed := int32(c.Allowed(on))
	switch on.Type {
	case kmsg.ACLResourceTypeTopic:
		return allowed & topic
	case kmsg.ACLResourceTypeGroup:
		return allowed & group
	}
	return allowed & cluster
}
