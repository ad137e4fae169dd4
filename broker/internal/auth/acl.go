package auth

import (
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// The operations that an ACL can be for, besides all of them.
const (
	Read            = kmsg.ACLOperationRead
	Write           = kmsg.ACLOperationWrite
	Create          = kmsg.ACLOperationCreate
	Delete          = kmsg.ACLOperationDelete
	Alter           = kmsg.ACLOperationAlter
	Describe        = kmsg.ACLOperationDescribe
	ClusterAction   = kmsg.ACLOperationClusterAction
	DescribeConfigs = kmsg.ACLOperationDescribeConfigs
	AlterConfigs    = kmsg.ACLOperationAlterConfigs
	IdempotentWrite = kmsg.ACLOperationIdempotentWrite
)

const (
	literal  = kmsg.ACLResourcePatternTypeLiteral
	prefixed = kmsg.ACLResourcePatternTypePrefixed

	// wildcard is every resource as a literal name, every host, and every user.
	wildcard    = "*"
	userPrefix  = "User:"
	clusterName = "kafka-cluster"
	// maxName bounds the name of a user, and that of a resource in an ACL.
	maxName = 512
)

// Resource is something that a client acts on.
type Resource struct {
	Type kmsg.ACLResourceType
	Name string
}

// Topic is the topic of that name, whether or not it exists.
func Topic(name string) Resource { return Resource{kmsg.ACLResourceTypeTopic, name} }

// Group is a consumer group.
func Group(id string) Resource { return Resource{kmsg.ACLResourceTypeGroup, id} }

// TransactionalID is a producer's transactional id.
func TransactionalID(id string) Resource { return Resource{kmsg.ACLResourceTypeTransactionalId, id} }

// Cluster is the brokers, the users and the ACLs.
func Cluster() Resource { return Resource{kmsg.ACLResourceTypeCluster, clusterName} }

// describe returns the words for a resource, and the code that refuses it.
func (r Resource) describe() (string, *kerr.Error) {
	switch r.Type {
	case kmsg.ACLResourceTypeTopic:
		return "topic " + r.Name, kerr.TopicAuthorizationFailed
	case kmsg.ACLResourceTypeGroup:
		return "group " + r.Name, kerr.GroupAuthorizationFailed
	case kmsg.ACLResourceTypeTransactionalId:
		return "transactional id " + r.Name, kerr.TransactionalIDAuthorizationFailed
	}
	return "the cluster", kerr.ClusterAuthorizationFailed
}

// CheckACL refuses an ACL that could never apply to anything, since a denial with
// a mistake in it would leave open what its author believes to be shut.
func CheckACL(acl meta.ACL) error {
	user, isUser := strings.CutPrefix(acl.Principal, userPrefix)
	_, hostErr := parseHost(acl.Host)
	switch {
	case acl.Resource < kmsg.ACLResourceTypeTopic || acl.Resource > kmsg.ACLResourceTypeTransactionalId:
		return invalid("an ACL is on a topic, a group, a transactional id or the cluster, not on %s", acl.Resource)
	case acl.Pattern != literal && acl.Pattern != prefixed:
		return invalid("an ACL's pattern is LITERAL or PREFIXED, not %s", acl.Pattern)
	case acl.Operation < kmsg.ACLOperationAll || acl.Operation > IdempotentWrite:
		return invalid("an ACL cannot be for the operation %s", acl.Operation)
	case acl.Permission != kmsg.ACLPermissionTypeAllow && acl.Permission != kmsg.ACLPermissionTypeDeny:
		return invalid("an ACL's permission is ALLOW or DENY, not %s", acl.Permission)
	case !isName(acl.Name):
		return invalid("an ACL names its resource with 1 to %d bytes of printable text, or * for all", maxName)
	case acl.Resource == kmsg.ACLResourceTypeCluster && acl.Name != clusterName:
		return invalid("the cluster's name in an ACL is %s, not %q", clusterName, acl.Name)
	case acl.Resource == kmsg.ACLResourceTypeTopic && strings.Contains(acl.Name, wildcard) && (acl.Name != wildcard || acl.Pattern != literal):
		return invalid("topic %q: * means every topic, and only as a whole literal name; for names that start alike, use a prefix without it", acl.Name)
	case !isUser || !isName(user):
		return invalid("principal %.100q: write User:NAME, or User:* for everyone who has signed in", acl.Principal)
	case hostErr != nil:
		return invalid("host %.100q: write an IP address, a range such as 10.0.0.0/8, or * for all", acl.Host)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return errcode.Errorf(kerr.InvalidRequest, format, args...)
}

// isName also keeps out the bytes that would not survive being stored as JSON.
func isName(s string) bool {
	return s != "" && len(s) <= maxName && utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// parseHost returns the zero prefix for every host.
func parseHost(host string) (netip.Prefix, error) {
	if host == wildcard {
		return netip.Prefix{}, nil
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	return netip.ParsePrefix(host)
}

// Filter selects ACLs. A nil string, or ANY, selects every value.
type Filter struct {
	Resource kmsg.ACLResourceType
	Name     *string
	// Pattern is MATCH to select every ACL that covers the resource called Name.
	Pattern    kmsg.ACLResourcePatternType
	Principal  *string
	Host       *string
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

// Check refuses a filter with a field that is UNKNOWN.
func (f Filter) Check() error {
	if slices.Contains([]string{f.Resource.String(), f.Pattern.String(), f.Operation.String(), f.Permission.String()}, "UNKNOWN") {
		return invalid("the filter's resource type, pattern, operation or permission is unknown; use ANY to select all")
	}
	return nil
}

// Selects reports whether an ACL passes the filter.
func (f Filter) Selects(acl meta.ACL) bool {
	is := func(want *string, have string) bool { return want == nil || *want == have }
	named := is(f.Name, acl.Name) && (f.Pattern == kmsg.ACLResourcePatternTypeAny || f.Pattern == acl.Pattern)
	if f.Pattern == kmsg.ACLResourcePatternTypeMatch {
		named = is(f.Name, acl.Name) || acl.Pattern == literal && acl.Name == wildcard || acl.Pattern == prefixed && strings.HasPrefix(*f.Name, acl.Name)
	}
	return named && is(f.Principal, acl.Principal) && is(f.Host, acl.Host) &&
		(f.Resource == kmsg.ACLResourceTypeAny || f.Resource == acl.Resource) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == acl.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == acl.Permission)
}
