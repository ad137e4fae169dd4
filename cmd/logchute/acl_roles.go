package main

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
)

const (
	principalPrefix = "User:"
	// everything stands for any user, host or name, and for any ending of a name.
	everything = "*"
	// clusterName is what the protocol calls every cluster.
	clusterName = "kafka-cluster"

	onTopic           = kmsg.ACLResourceTypeTopic
	onGroup           = kmsg.ACLResourceTypeGroup
	onTransactionalID = kmsg.ACLResourceTypeTransactionalId
	onCluster         = kmsg.ACLResourceTypeCluster
)

// grant makes the ACLs of one user.
type grant struct {
	user       string
	permission kmsg.ACLPermissionType
	hosts      []string
}

func newGrant(user string) grant {
	return grant{user, kmsg.ACLPermissionTypeAllow, []string{everything}}
}

func (g grant) on(resource kmsg.ACLResourceType, name string, operations ...kmsg.ACLOperation) (acls []logclient.ACL) {
	acl := logclient.ACL{
		Principal: principalPrefix + g.user, Permission: g.permission, Resource: resource, Name: name, Pattern: kmsg.ACLResourcePatternTypeLiteral,
	}
	if prefix, ok := strings.CutSuffix(name, everything); ok && prefix != "" {
		acl.Name, acl.Pattern = prefix, kmsg.ACLResourcePatternTypePrefixed
	}
	for _, acl.Host = range g.hosts {
		for _, acl.Operation = range operations {
			acls = append(acls, acl)
		}
	}
	return acls
}

func (g grant) administrator() []logclient.ACL {
	const all = kmsg.ACLOperationAll
	return slices.Concat(
		g.on(onCluster, clusterName, all), g.on(onTopic, everything, all), g.on(onGroup, everything, all), g.on(onTransactionalID, everything, all),
	)
}

// runner is what it takes to run a pipeline, and to replay and verify its sinks.
func (g grant) runner(p *spec.Pipeline) (acls []logclient.ACL) {
	const (
		read, write             = kmsg.ACLOperationRead, kmsg.ACLOperationWrite
		create, describeConfigs = kmsg.ACLOperationCreate, kmsg.ACLOperationDescribeConfigs
	)
	add := func(resource kmsg.ACLResourceType, name string, operations ...kmsg.ACLOperation) {
		acls = append(acls, g.on(resource, name, operations...)...)
	}
	// A connector's own topics and transactional ids start with the name of its group.
	connector := func(name string) (own string) {
		group := p.Name + "." + name
		add(onGroup, group, read)
		add(onTopic, group+".*", create, describeConfigs, read, write)
		return group + ".*"
	}
	for _, source := range p.Sources {
		add(onTransactionalID, connector(source.Name), write)
		add(onTopic, source.Topic, create, describeConfigs, write)
	}
	for _, sink := range p.Sinks {
		connector(sink.Name)
		for _, topic := range sink.Topics {
			add(onTopic, topic, create, describeConfigs, read)
		}
	}
	for name, topic := range p.Topics {
		add(onTopic, name, create, kmsg.ACLOperationDescribe)
		if topic.Partitions > 0 {
			add(onTopic, name, kmsg.ACLOperationAlter)
		}
		if len(topic.Config) > 0 {
			add(onTopic, name, kmsg.ACLOperationAlterConfigs)
		}
	}
	return acls
}
