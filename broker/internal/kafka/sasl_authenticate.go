package kafka

// SASLAuthenticate, versions 0 to 2.
//
// Carries one message of the mechanism that a connection's [greeting] has chosen.
// A failure closes the connection. A session has no lifetime, so no client signs in
// twice: it ends when its password is changed or deleted.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Server) saslAuthenticate(context.Context, client, *kmsg.SASLAuthenticateRequest) kmsg.Response {
	return &kmsg.SASLAuthenticateResponse{
		ErrorCode: kerr.IllegalSaslState.Code, ErrorMessage: new("a client signs in once, before its other requests; open a new connection"),
	}
}
