package kafka

import (
	"slices"

	"github.com/logchute/logchute/broker/internal/group"
)

// member is the client as a group records it. Kafka's tools show a host as Java
// prints an address, after a slash.
func (c client) member() group.Client { return group.Client{ID: c.id, Host: "/" + c.host} }

// distinct keeps the first mention of each name, so that a small request cannot
// ask for one large answer many times over.
func distinct[T any](asked []T, name func(T) string) []T {
	seen := map[string]bool{}
	return slices.DeleteFunc(asked, func(item T) bool {
		repeated := seen[name(item)]
		seen[name(item)] = true
		return repeated
	})
}
