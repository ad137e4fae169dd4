package kafka

// ListTransactions, versions 0 to 2.
//
// Lists the transactional ids that this broker coordinates, filtered by state and
// producer id, from version 1 by age, and from version 2 by a regular expression.
// It fails rather than leave out those of a partition that is not loaded.

import (
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) listTransactions(ctx context.Context, from client, req *kmsg.ListTransactionsRequest) kmsg.Response {
	matches := func(string) bool { return true }
	if pattern := req.TransactionalIDPattern; pattern != nil && *pattern != "" {
		whole, err := regexp.Compile("^(?:" + *pattern + ")$")
		if err != nil {
			return &kmsg.ListTransactionsResponse{ErrorCode: kerr.InvalidRegularExpression.Code}
		}
		matches = whole.MatchString
	}
	all, err := s.groups.ListTransactions(ctx)
	resp := &kmsg.ListTransactionsResponse{ErrorCode: errcode.Of(err)}
	for _, name := range req.StateFilters {
		if state, err := kmsg.ParseTransactionState(name); err != nil || state.String() != name {
			resp.UnknownStateFilters = append(resp.UnknownStateFilters, name)
		}
	}
	now := time.Now().UnixMilli()
	for _, t := range all {
		if !from.May(auth.Describe, auth.TransactionalID(t.ID)) {
			continue
		}
		oldEnough := req.DurationFilterMillis < 0 || now-t.StartedMillis() > req.DurationFilterMillis
		if oldEnough && matches(t.ID) && passes(req.StateFilters, t.State.String()) && passes(req.ProducerIDFilters, int64(t.Producer.ID)) {
			resp.TransactionStates = append(resp.TransactionStates, kmsg.ListTransactionsResponseTransactionState{
				TransactionalID: t.ID, ProducerID: int64(t.Producer.ID), TransactionState: t.State.String(),
			})
		}
	}
	return resp
}

func passes[T comparable](filter []T, value T) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}
