package kafka

import "github.com/twmb/franz-go/pkg/kmsg"

// There are no ACLs, so a client that asks what it may do is told: everything that
// applies to the resource. Each operation is a bit.
const (
	configOperations = 1<<kmsg.ACLOperationDescribe | 1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

	groupOperations   = configOperations | 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete
	topicOperations   = groupOperations | 1<<kmsg.ACLOperationWrite | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter
	clusterOperations = configOperations | 1<<kmsg.ACLOperationCreate | 1<<kmsg.ACLOperationAlter |
		1<<kmsg.ACLOperationClusterAction | 1<<kmsg.ACLOperationIdempotentWrite
)
