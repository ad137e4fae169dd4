package main

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/suggest"
)

// aclFlags describe some ACLs of one user.
type aclFlags struct {
	operations, topics, groups, transactionalIDs, hosts []string
	cluster                                             bool
	// These are roles, which bring their own operations and resources.
	pipelines []string
	admin     bool
}

var aclFlagNames = []string{"operation", "topic", "group", "transactional-id", "cluster", "host", "pipeline", "admin"}

// operationsOn has the operations that mean something on each kind of resource.
var operationsOn = map[kmsg.ACLResourceType][]string{
	onTopic:           {"read", "write", "create", "delete", "alter", "describe", "alter-configs", "describe-configs", "all"},
	onGroup:           {"read", "delete", "describe", "alter-configs", "describe-configs", "all"},
	onTransactionalID: {"write", "describe", "all"},
	onCluster:         {"create", "alter", "describe", "alter-configs", "describe-configs", "cluster-action", "idempotent-write", "all"},
}

func (f *aclFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.operations, "operation", nil, "`operations`: "+strings.Join(operationsOn[onTopic], ", "))
	flags.StringSliceVar(&f.topics, "topic", nil, "`names` of topics; a final * stands for any ending")
	flags.StringArrayVar(&f.groups, "group", nil, "the `name` of a consumer group, which may end in * too; repeat for more")
	flags.StringArrayVar(&f.transactionalIDs, "transactional-id", nil, "a producer's transactional `id`, which may end in * too; repeat for more")
	flags.BoolVar(&f.cluster, "cluster", false, "the cluster itself: its members, settings, users and ACLs")
	flags.StringSliceVar(&f.hosts, "host", nil, "only for clients at these IP `addresses`, or ranges such as 10.0.0.0/8 (default: at any)")
	typedOnly(cmd, "operation", "topic", "group", "transactional-id", "cluster", "host")
}

func (f *aclFlags) registerRoles(a *app, cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.pipelines, "pipeline", nil, "what it takes to run this pipeline `file` with --brokers; repeat for more")
	cmd.Flags().BoolVar(&f.admin, "admin", false, "every operation on everything")
	a.withPluginDir(typedOnly(cmd, "pipeline", "admin"), defaultPluginDir+" beside the pipeline file")
}

func (f *aclFlags) acls(a *app, cmd *cobra.Command, user string, permission kmsg.ACLPermissionType) ([]logclient.ACL, error) {
	if err := checkUser(user); err != nil {
		return nil, err
	}
	g := newGrant(user)
	if g.permission = permission; len(f.hosts) > 0 {
		g.hosts = nil
	}
	for _, host := range f.hosts {
		if ip, err := netip.ParseAddr(host); err == nil {
			host = ip.Unmap().String()
		} else if _, err := netip.ParsePrefix(host); err != nil && host != everything {
			return nil, usagef("--host is %q; write an IP address, or a range such as 10.0.0.0/8", host)
		}
		g.hosts = append(g.hosts, host)
	}
	acls, err := f.spelledOut(g)
	if err != nil {
		return nil, err
	}
	pipelines, err := a.loadPipelines(cmd, f.pipelines)
	if err != nil {
		return nil, err
	}
	for _, pipeline := range pipelines {
		acls = append(acls, g.runner(pipeline)...)
	}
	if f.admin {
		acls = append(acls, g.administrator()...)
	}
	if len(acls) == 0 {
		return nil, usagef("give --operation, and --topic, --group, --transactional-id or --cluster")
	}
	return acls, nil
}

var topicPattern = regexp.MustCompile(`^[A-Za-z0-9._-]*\*?$`)

// spelledOut pairs each resource with those of the operations that it has. One
// of either kind that is left over is a mistake.
func (f *aclFlags) spelledOut(g grant) (acls []logclient.ACL, err error) {
	names := map[kmsg.ACLResourceType][]string{onTopic: f.topics, onGroup: f.groups, onTransactionalID: f.transactionalIDs}
	if f.cluster {
		names[onCluster] = []string{clusterName}
	}
	unused := slices.Clone(f.operations)
	for _, resource := range []kmsg.ACLResourceType{onTopic, onGroup, onTransactionalID, onCluster} {
		var operations []kmsg.ACLOperation
		for _, text := range f.operations {
			operation, err := parseOperation(text)
			if err != nil {
				return nil, err
			}
			if len(names[resource]) > 0 && slices.Contains(operationsOn[resource], word(operation)) {
				operations = append(operations, operation)
				unused = slices.DeleteFunc(unused, func(other string) bool { return other == text })
			}
		}
		for _, name := range names[resource] {
			switch {
			case name == "" || strings.Contains(strings.TrimSuffix(name, everything), everything) || resource == onTopic && !topicPattern.MatchString(name):
				return nil, usagef("--%s is %q; write a name, the start of one and then *, or * alone", word(resource), name)
			case len(operations) == 0:
				return nil, usagef("--%s needs an --operation from: %s", word(resource), strings.Join(operationsOn[resource], ", "))
			}
			acls = append(acls, g.on(resource, name, operations...)...)
		}
	}
	if len(unused) > 0 {
		return nil, usagef("--operation %s is for none of the resources named; add a --topic, --group, --transactional-id or --cluster that has it", unused[0])
	}
	return acls, nil
}

func parseOperation(text string) (kmsg.ACLOperation, error) {
	known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(operationsOn[onTopic], operationsOn[onCluster]))))
	if operation, err := kmsg.ParseACLOperation(text); err == nil && slices.Contains(known, word(operation)) {
		return operation, nil
	}
	advice := "write one of: " + strings.Join(known, ", ")
	if nearest, ok := suggest.Nearest(text, known); ok {
		advice = fmt.Sprintf("did you mean %s?", nearest)
	}
	return 0, usagef("there is no --operation %q; %s", text, advice)
}
