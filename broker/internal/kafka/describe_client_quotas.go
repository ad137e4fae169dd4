package kafka

// DescribeClientQuotas, versions 0 and 1.
//
// There are no quotas, so it finds none. kafka-configs asks for a user's before it
// asks for its SCRAM credentials.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) describeClientQuotas(_ context.Context, from client, _ *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	if err := from.need(auth.DescribeConfigs, auth.Cluster()); err != nil {
		return &kmsg.DescribeClientQuotasResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	return &kmsg.DescribeClientQuotasResponse{Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
}
