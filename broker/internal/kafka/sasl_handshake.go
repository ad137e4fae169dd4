package kafka

// SASLHandshake, versions 0 and 1.
//
// Chooses a mechanism. After version 0 its messages follow bare, and after version 1
// in SASLAuthenticate. Both belong to a connection's [greeting]; later, they get
// ILLEGAL_SASL_STATE.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *Server) saslHandshake(context.Context, client, *kmsg.SASLHandshakeRequest) kmsg.Response {
	return &kmsg.SASLHandshakeResponse{ErrorCode: kerr.IllegalSaslState.Code}
}
