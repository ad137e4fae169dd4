package logclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// scramIterations is twice the least that Kafka's clients accept. A client pays
// for them at each connection.
const scramIterations = 8192

// Users returns the mechanisms of each user that has a password.
func (c *Client) Users(ctx context.Context) (users map[string][]kadm.ScramMechanism, err error) {
	if err := c.Patiently(ctx, func() (err error) {
		users, err = usersAt(ctx, c)
		return err
	}); err != nil {
		return nil, fmt.Errorf("list users: %w", needs(err, "describe"))
	}
	return users, nil
}

func usersAt(ctx context.Context, broker kmsg.Requestor) (map[string][]kadm.ScramMechanism, error) {
	response, err := kmsg.NewPtrDescribeUserSCRAMCredentialsRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	users := map[string][]kadm.ScramMechanism{}
	for _, user := range response.Results {
		for _, credential := range user.CredentialInfos {
			users[user.User] = append(users[user.User], kadm.ScramMechanism(credential.Mechanism))
		}
		slices.Sort(users[user.User])
	}
	return users, coded(response.ErrorCode, response.ErrorMessage)
}

// SetPassword gives a user, new or not, a password for every mechanism. The
// brokers get only salted hashes of it.
func (c *Client) SetPassword(ctx context.Context, user, password string) error {
	for _, mechanism := range c.mechanisms() {
		if err := c.alterUser(ctx, user, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: scramIterations, Password: password}}); err != nil {
			return fmt.Errorf("set the password of user %s: %w", user, err)
		}
	}
	c.awaitUser(ctx, user, len(c.mechanisms()))
	return nil
}

// DeleteUser takes away any password that a user has.
func (c *Client) DeleteUser(ctx context.Context, user string) error {
	for _, mechanism := range c.mechanisms() {
		err := c.alterUser(ctx, user, []kadm.DeleteSCRAM{{User: user, Mechanism: mechanism}}, nil)
		if err != nil && !errors.Is(err, kerr.ResourceNotFound) {
			return fmt.Errorf("delete user %s: %w", user, err)
		}
	}
	c.awaitUser(ctx, user, 0)
	return nil
}

// mechanisms take a request each, since one may name a user only once. The
// client's own comes last, so that it can change its own password. PLAIN is
// checked against SCRAM-SHA-256.
func (c *Client) mechanisms() []kadm.ScramMechanism {
	if c.Access().mechanism() != kadm.ScramSha512.String() {
		return []kadm.ScramMechanism{kadm.ScramSha512, kadm.ScramSha256}
	}
	return []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512}
}

func (c *Client) alterUser(ctx context.Context, user string, deletions []kadm.DeleteSCRAM, changes []kadm.UpsertSCRAM) error {
	return needs(c.Patiently(ctx, func() error {
		results, err := c.Admin.AlterUserSCRAMs(ctx, deletions, slices.Clone(changes)) // It writes a salt into them.
		return cmp.Or(err, Explain(results[user].Err, results[user].ErrMessage))
	}), "alter")
}

func (c *Client) awaitUser(ctx context.Context, user string, mechanisms int) {
	c.awaitBrokers(ctx, func(ctx context.Context, broker *kgo.Broker) bool {
		users, err := usersAt(ctx, broker)
		return err == nil && len(users[user]) != mechanisms
	})
}

// awaitBrokers gives each broker a moment to hear of a change, which the caller
// may be about to rely on. It is made all the same if one is slow.
func (c *Client) awaitBrokers(ctx context.Context, behind func(context.Context, *kgo.Broker) bool) {
	ctx, cancel := context.WithTimeout(ctx, stragglers)
	defer cancel()
	for _, node := range c.links.nodes() {
		_ = persist(ctx, stragglers, func() (bool, error) { return behind(ctx, c.Broker(int(node))), nil })
	}
}

// coded returns the error of a response that has a code and a message.
func coded(code int16, message *string) error {
	return Explain(kerr.ErrorForCode(code), *cmp.Or(message, new(string)))
}

// needs names the operation on the cluster for want of which a request was refused.
func needs(err error, operation string) error {
	if errors.Is(err, kerr.ClusterAuthorizationFailed) {
		return Explain(kerr.ClusterAuthorizationFailed, "no ACL lets this user "+operation+" the cluster; sign in as an administrator, or use --data-dir on a node")
	}
	return err
}
