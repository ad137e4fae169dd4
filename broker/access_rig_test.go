package broker

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
)

// goodPassword is that of every user that addUsers makes.
const goodPassword = "correct horse, é=1"

// newGuardedRig starts a broker with authentication. The rig is its built-in user.
func newGuardedRig(t *testing.T, settings ...string) *rig {
	r := newRig(t, settings...)
	r.cfg.Auth = true
	r.restart()
	r.beBuiltin()
	return r
}

func (r *rig) beBuiltin() {
	r.greet = func(w *wire) { w.mustSignIn(r.Credentials().User, r.Credentials().Password) }
}

// as returns a rig for the same broker that signs in as a user.
func (r *rig) as(user string) *rig {
	return r.greeting(func(w *wire) { w.mustSignIn(user, goodPassword) })
}

// stranger returns a rig for the same broker that does not sign in.
func (r *rig) stranger() *rig { return r.greeting(nil) }

func (r *rig) greeting(greet func(*wire)) *rig {
	other := *r
	other.greet = greet
	return &other
}

func (w *wire) ask(req kmsg.Request) kmsg.Response {
	w.r.t.Helper()
	w.send(req)
	return w.receive(req)
}

func (w *wire) mustSignIn(user, password string) {
	w.r.t.Helper()
	w.r.code("SASLHandshake", w.handshake("PLAIN", 1), nil)
	w.r.code("sign in as "+user, w.authenticate([]byte("\x00"+user+"\x00"+password)).ErrorCode, nil)
}

func (w *wire) handshake(mechanism string, version int16) int16 {
	return w.ask(&kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}).(*kmsg.SASLHandshakeResponse).ErrorCode
}

func (w *wire) authenticate(message []byte) *kmsg.SASLAuthenticateResponse {
	return w.ask(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: message}).(*kmsg.SASLAuthenticateResponse)
}

// converse runs one of franz-go's mechanisms, until it is done or refused.
func (w *wire) converse(m sasl.Mechanism, exchange func([]byte) ([]byte, error)) error {
	session, message, err := m.Authenticate(w.r.ctx, w.r.Addr())
	for done := false; err == nil && !done; {
		if message, err = exchange(message); err == nil {
			done, message, err = session.Challenge(message)
		}
	}
	return err
}

func (r *rig) password(user, password string) kmsg.AlterUserSCRAMCredentialsRequestUpsertion {
	salt := []byte(rand.Text())
	salted, err := pbkdf2.Key(sha256.New, password, salt, 4096, sha256.Size)
	r.ok(err)
	return kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: user, Mechanism: 1, Iterations: 4096, Salt: salt, SaltedPassword: salted}
}

// succeeds wants a response with no error anywhere in it.
func (r *rig) succeeds(req kmsg.Request) kmsg.Response {
	r.t.Helper()
	resp := r.call(req)
	r.ok(errors.Join(errorCodes(reflect.ValueOf(resp))...))
	return resp
}

// answers compares the errors in a response, in order.
func (r *rig) answers(req kmsg.Request, want ...error) kmsg.Response {
	r.t.Helper()
	resp := r.call(req)
	r.equal(kmsg.NameForKey(req.Key()), errorCodes(reflect.ValueOf(resp)), want)
	return resp
}

func (r *rig) addUsers(users ...string) {
	r.t.Helper()
	req, upsertion := &kmsg.AlterUserSCRAMCredentialsRequest{}, r.password("", goodPassword)
	for _, upsertion.Name = range users {
		req.Upsertions = append(req.Upsertions, upsertion)
	}
	r.succeeds(req)
}

func (r *rig) deleteUser(user string) {
	r.t.Helper()
	r.succeeds(&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: user, Mechanism: 1}}})
}

// aclRequest reads ACLs such as "allow ann read topic logs-* 10.0.0.1". A name
// that ends in a star is a prefix. The host, and the cluster's name, are optional.
func (r *rig) aclRequest(acls ...string) *kmsg.CreateACLsRequest {
	r.t.Helper()
	req := &kmsg.CreateACLsRequest{Version: 3}
	for _, text := range acls {
		words := strings.Fields(text)
		words = append(words, []string{"kafka-cluster", "*"}[len(words)-4:]...)
		acl := kmsg.CreateACLsRequestCreation{Principal: "User:" + words[1], ResourceName: words[4], ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral, Host: words[5]}
		r.ok(errors.Join(acl.PermissionType.UnmarshalText([]byte(words[0])), acl.Operation.UnmarshalText([]byte(words[2])), acl.ResourceType.UnmarshalText([]byte(words[3]))))
		if prefix, ok := strings.CutSuffix(words[4], "*"); ok && prefix != "" {
			acl.ResourceName, acl.ResourcePatternType = prefix, kmsg.ACLResourcePatternTypePrefixed
		}
		req.Creations = append(req.Creations, acl)
	}
	return req
}

func (r *rig) addACLs(acls ...string) {
	r.t.Helper()
	r.succeeds(r.aclRequest(acls...))
}

// aclsOf selects all the ACLs of a user.
func aclsOf(user string) *kmsg.DeleteACLsRequest {
	return &kmsg.DeleteACLsRequest{Version: 3, Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny, Principal: new("User:" + user),
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}}}
}

func everyACL() *kmsg.DescribeACLsRequest {
	return &kmsg.DescribeACLsRequest{
		Version: 3, ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
}

func commitInT(group string, offset int64) *kmsg.OffsetCommitRequest {
	req := groupCommit(group, offset)
	req.Version, req.Topics[0].Topic = 8, "t"
	return req
}

func metadataRequest(topics ...string) *kmsg.MetadataRequest {
	req := &kmsg.MetadataRequest{Version: 12}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	return req
}
