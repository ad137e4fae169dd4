package controller

import (
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// The most that the metadata holds. Every node keeps it all in memory.
const (
	maxCredentials = 20_000
	maxACLs        = 50_000
)

func (d *draft) changeAccess(change *meta.AccessChange) error {
	if change.Empty() {
		return nil
	}
	if err := d.checkReadable(meta.AccessFormat, "users and ACLs"); err != nil {
		return err
	}
	switch next := d.state.Access().With(*change); {
	case len(next.Credentials()) > maxCredentials:
		return errcode.Errorf(kerr.PolicyViolation, "a cluster holds at most %d SCRAM credentials; delete some users first", maxCredentials)
	case len(next.ACLs()) > maxACLs:
		return errcode.Errorf(kerr.PolicyViolation, "a cluster holds at most %d ACLs; delete some, or cover many names with one prefix", maxACLs)
	}
	d.Access = change
	return nil
}

// checkReadable refuses to raise the metadata's format until every broker has said
// that it reads the new one. One that does not would stop at the first such entry.
func (d *draft) checkReadable(format meta.Format, feature string) error {
	if d.state.Format() >= format {
		return nil
	}
	for _, b := range d.state.Brokers() {
		switch s := d.session(b); {
		case s.Format >= format:
		case !s.heard.IsZero():
			return errcode.Errorf(kerr.UnsupportedVersion, "broker %d runs a version of Logchute without %s; upgrade it first", b.ID, feature)
		case d.alive(b, d.now):
			// The node that asked tries again at this code.
			return errcode.Errorf(kerr.RequestTimedOut, "the controller has yet to hear from broker %d", b.ID)
		default:
			return errcode.Errorf(kerr.UnsupportedVersion,
				"broker %d is down, and may run a version of Logchute without %s; start it or remove it first", b.ID, feature)
		}
	}
	d.note(slog.LevelInfo, "raised the metadata's format; older versions of Logchute can no longer join or open it", "format", format, "for", feature)
	return nil
}

// Spread reports whether every broker in service, but for the controller's own,
// has said that it has a version of the metadata.
func (c *Controller) Spread(s *meta.State, version meta.Version, self meta.UUID) bool {
	return !slices.ContainsFunc(s.Brokers(), func(b meta.Broker) bool {
		return b.Fenced == 0 && b.Directory != self && c.session(b).Version < version
	})
}
