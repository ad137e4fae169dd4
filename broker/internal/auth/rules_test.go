package auth

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"

	"github.com/logchute/logchute/broker/internal/meta"
)

var here = netip.MustParseAddr("10.1.2.3")

func guardOf(t rapid.TB, change meta.AccessChange) *Guard {
	state, err := (&meta.State{}).Apply(meta.Command{Access: &change})
	if err != nil {
		t.Fatal(err)
	}
	return NewGuard(Config{Enforce: true, Builtin: NewBuiltin(nil), Metadata: func() *meta.State { return state }})
}

func pick[T any](t *rapid.T, among ...T) T { return rapid.SampledFrom(among).Draw(t, "") }

// byTheBook decides for ann, at here, as the manual says and with no index.
func byTheBook(acls []meta.ACL, op kmsg.ACLOperation, on Resource) (allowed bool) {
	impliedBy := map[kmsg.ACLOperation][]kmsg.ACLOperation{Describe: {Read, Write, Delete, Alter}, DescribeConfigs: {AlterConfigs}}
	for _, acl := range acls {
		covers := acl.Pattern == literal && (acl.Name == on.Name || acl.Name == "*") || acl.Pattern == prefixed && strings.HasPrefix(on.Name, acl.Name)
		if !covers || acl.Resource != on.Type || acl.Principal == "User:bob" || strings.HasPrefix(acl.Host, "192") {
			continue
		}
		exact := acl.Operation == op || acl.Operation == kmsg.ACLOperationAll
		if acl.Permission == kmsg.ACLPermissionTypeAllow {
			allowed = allowed || exact || slices.Contains(impliedBy[op], acl.Operation)
		} else if exact {
			return false
		}
	}
	return allowed
}

func TestDecisionsAreThoseOfAPlainReadingOfTheACLs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		acls := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) meta.ACL {
			return meta.ACL{
				Resource: pick(t, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId),
				Name:     pick(t, "*", "a", "ab", "abc", "b"), Pattern: pick(t, literal, prefixed),
				Principal:  pick(t, "User:ann", "User:*", "User:bob"),
				Host:       pick(t, "*", "10.1.2.3", "::ffff:10.1.2.3", "10.0.0.0/8", "192.0.2.1", "192.0.2.0/24"),
				Operation:  kmsg.ACLOperation(rapid.IntRange(2, 12).Draw(t, "")),
				Permission: pick(t, kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny),
			}
		}), 0, 30).Draw(t, "acls")
		ann := guardOf(t, meta.AccessChange{AddACLs: acls}).principal("ann", here)
		for op := Read; op <= IdempotentWrite; op++ {
			some := false
			// Between them, these names fall under every set of the patterns.
			for _, name := range []string{"", "*", "*z", "a", "az", "ab", "abz", "abc", "abcz", "b", "bz", "z"} {
				want := byTheBook(acls, op, Group(name))
				if some = some || want; ann.May(op, Group(name)) != want {
					t.Fatalf("%s on group %q: want %v", op, name, want)
				}
			}
			if ann.MayOnSome(op, kmsg.ACLResourceTypeGroup) != some {
				t.Fatalf("%s on some group: want %v", op, some)
			}
		}
	})
}

func TestADecisionAllocatesNothing(t *testing.T) {
	ann := guardOf(t, meta.AccessChange{AddACLs: []meta.ACL{{
		Resource: kmsg.ACLResourceTypeTopic, Name: "logs-", Pattern: prefixed, Principal: "User:ann", Host: "*", Operation: Write, Permission: kmsg.ACLPermissionTypeAllow,
	}}}).principal("ann", here)
	allowed := false
	if n := testing.AllocsPerRun(100, func() { allowed = ann.May(Write, Topic("logs-web")) }); n > 0 || !allowed {
		t.Fatalf("allowed %v, with %v allocations", allowed, n)
	}
}

func TestACertificateCannotNameAReservedUser(t *testing.T) {
	g := guardOf(t, meta.AccessChange{})
	for name, want := range map[string]bool{"ann": true, BuiltinUser: false, "*": false, "": false} {
		chain := []*x509.Certificate{{Subject: pkix.Name{CommonName: name}}}
		if got := g.Admit(here, tls.ConnectionState{PeerCertificates: chain, VerifiedChains: [][]*x509.Certificate{chain}}); (got != nil) != want {
			t.Errorf("common name %q: got %v", name, got)
		}
	}
}
