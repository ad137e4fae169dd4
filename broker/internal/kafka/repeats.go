package kafka

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
)

// refuseRepeats returns an error for each thing that a request to change things
// names more than once. Neither mention is acted on, since they may disagree.
func refuseRepeats[T any](asked []T, name func(T) string) map[string]error {
	seen, refusals := map[string]bool{}, map[string]error{}
	for _, item := range asked {
		n := name(item)
		if seen[n] && refusals[n] == nil {
			refusals[n] = errcode.Errorf(kerr.InvalidRequest, "the request names %s twice", n)
		}
		seen[n] = true
	}
	return refusals
}
