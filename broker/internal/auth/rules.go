package auth

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/meta"
)

// Operations is a set, with a bit for each operation, as the protocol has it.
type Operations int32

const everything Operations = -1

// Has reports whether op is in the set.
func (o Operations) Has(op kmsg.ACLOperation) bool { return o&(1<<op) != 0 }

// rules is the ACLs, indexed so that a decision takes no longer when there are many.
type rules struct {
	of       *meta.Access
	byTarget map[target][]rule
	// targets has those of each user.
	targets map[string][]target
	// prefixLengths has, in order, each length that a prefix has.
	prefixLengths []int
}

// target is the user and the resources that an ACL is about.
type target struct {
	user string
	Resource
	pattern kmsg.ACLResourcePatternType
}

type rule struct {
	hosts       netip.Prefix // zero for all
	allow, deny Operations
}

func newRules(access *meta.Access) *rules {
	r := &rules{of: access, byTarget: map[target][]rule{}, targets: map[string][]target{}}
	for _, acl := range access.ACLs() {
		t := target{strings.TrimPrefix(acl.Principal, userPrefix), Resource{acl.Resource, acl.Name}, acl.Pattern}
		if r.byTarget[t] == nil {
			r.targets[t.user] = append(r.targets[t.user], t)
		}
		r.byTarget[t] = append(r.byTarget[t], newRule(acl))
		if acl.Pattern == prefixed {
			r.prefixLengths = append(r.prefixLengths, len(acl.Name))
		}
	}
	slices.Sort(r.prefixLengths)
	r.prefixLengths = slices.Compact(r.prefixLengths)
	return r
}

// newRule adds the operations that a permission implies. A denial implies none.
func newRule(acl meta.ACL) rule {
	hosts, _ := parseHost(acl.Host) // CheckACL has passed it.
	ops := Operations(1) << acl.Operation
	if acl.Operation == kmsg.ACLOperationAll {
		ops = everything
	}
	if acl.Permission != kmsg.ACLPermissionTypeAllow {
		return rule{hosts: hosts, deny: ops}
	}
	switch acl.Operation {
	case Read, Write, Delete, Alter:
		ops |= 1 << Describe
	case AlterConfigs:
		ops |= 1 << DescribeConfigs
	}
	return rule{hosts: hosts, allow: ops}
}

// allowed returns what some ACL allows on a resource, and none denies. With the
// pattern prefixed, it is about the names that start with the resource's.
func (r *rules) allowed(user string, host netip.Addr, on Resource, pattern kmsg.ACLResourcePatternType) Operations {
	var allow, deny Operations
	consult := func(name string, pattern kmsg.ACLResourcePatternType) {
		for _, user := range [...]string{user, wildcard} {
			for _, rule := range r.byTarget[target{user, Resource{on.Type, name}, pattern}] {
				if !rule.hosts.IsValid() || rule.hosts.Contains(host) {
					allow, deny = allow|rule.allow, deny|rule.deny
				}
			}
		}
	}
	consult(wildcard, literal)
	if pattern == literal {
		consult(on.Name, literal)
	}
	for _, n := range r.prefixLengths {
		if n > len(on.Name) {
			break
		}
		consult(on.Name[:n], prefixed)
	}
	return allow &^ deny
}

// allowedOnSome reports whether op is allowed on any resource of a type.
func (r *rules) allowedOnSome(user string, host netip.Addr, op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	allows := func(t target) bool {
		if t.pattern == literal && t.Name == wildcard {
			t.Name, t.pattern = "", prefixed
		}
		return t.Type == kind && r.allowed(user, host, t.Resource, t.pattern).Has(op)
	}
	return slices.ContainsFunc(r.targets[user], allows) || slices.ContainsFunc(r.targets[wildcard], allows)
}
