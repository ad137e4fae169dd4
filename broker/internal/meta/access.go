package meta

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Mechanism is a kind of SCRAM. The numbers are the protocol's.
type Mechanism int8

// The mechanisms that a credential can be for.
const (
	SHA256 Mechanism = 1
	SHA512 Mechanism = 2
)

func (m Mechanism) String() string {
	if m == SHA512 {
		return "SCRAM-SHA-512"
	}
	return "SCRAM-SHA-256"
}

// Login names a credential. A user exists for as long as it has one.
type Login struct {
	User      string    `json:"user"`
	Mechanism Mechanism `json:"mechanism"`
}

// Credential is what SCRAM keeps of a password: enough to check it, and not enough
// to sign in.
type Credential struct {
	Login
	Iterations int32  `json:"iterations"`
	Salt       []byte `json:"salt"`
	StoredKey  []byte `json:"stored_key"`
	ServerKey  []byte `json:"server_key"`
}

// ACL allows or denies one operation, to a principal at a host, on the resources
// that a name and a pattern cover.
type ACL struct {
	Resource   kmsg.ACLResourceType        `json:"resource"`
	Name       string                      `json:"name"`
	Pattern    kmsg.ACLResourcePatternType `json:"pattern"`
	Principal  string                      `json:"principal"`
	Host       string                      `json:"host"`
	Operation  kmsg.ACLOperation           `json:"operation"`
	Permission kmsg.ACLPermissionType      `json:"permission"`
}

// AccessChange edits the users and the ACLs, removals first. Making it twice is
// the same as making it once.
type AccessChange struct {
	RemoveLogins   []Login      `json:"remove_logins,omitempty"`
	SetCredentials []Credential `json:"set_credentials,omitempty"`
	RemoveACLs     []ACL        `json:"remove_acls,omitempty"`
	AddACLs        []ACL        `json:"add_acls,omitempty"`
}

// Empty reports whether the change names nothing.
func (c AccessChange) Empty() bool {
	return len(c.RemoveLogins)+len(c.SetCredentials)+len(c.RemoveACLs)+len(c.AddACLs) == 0
}

// Access is the users and the ACLs. It is immutable, and keeps its pointer from
// one [State] to the next unless it changes. Nil is empty.
type Access struct {
	credentials []Credential
	acls        []ACL
}

// Credentials returns every credential, by user and mechanism.
func (a *Access) Credentials() []Credential {
	if a == nil {
		return nil
	}
	return a.credentials
}

// Credential returns the one that a login names, or nil.
func (a *Access) Credential(login Login) *Credential {
	i, found := slices.BinarySearchFunc(a.Credentials(), Credential{Login: login}, byLogin)
	if !found {
		return nil
	}
	return &a.credentials[i]
}

// ACLs returns every ACL, with those of one resource pattern together.
func (a *Access) ACLs() []ACL {
	if a == nil {
		return nil
	}
	return a.acls
}

// With returns what a change makes of a.
func (a *Access) With(c AccessChange) *Access {
	return &Access{
		credentials: edited(a.Credentials(), c.RemoveLogins, c.SetCredentials, func(c Credential) Login { return c.Login }, byLogin),
		acls:        edited(a.ACLs(), c.RemoveACLs, c.AddACLs, func(acl ACL) ACL { return acl }, byResource),
	}
}

func edited[K comparable, V any](old []V, remove []K, put []V, key func(V) K, order func(a, b V) int) []V {
	if len(remove)+len(put) == 0 {
		return old
	}
	all := make(map[K]V, len(old)+len(put))
	for _, v := range old {
		all[key(v)] = v
	}
	for _, k := range remove {
		delete(all, k)
	}
	for _, v := range put {
		all[key(v)] = v
	}
	return slices.SortedFunc(maps.Values(all), order)
}

func byLogin(a, b Credential) int {
	return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Mechanism, b.Mechanism))
}

func byResource(a, b ACL) int {
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pattern, b.Pattern),
		cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
}
