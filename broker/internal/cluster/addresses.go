package cluster

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/logchute/logchute/broker/internal/timing"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// addressBook is the path of a file that lists where the other nodes gossip, so that
// a node which restarts finds them without being told. Serf's own snapshot is tried
// only once, which strands the first of a cluster that restarts as a whole.
type addressBook string

func (b addressBook) read() []string {
	data, _ := os.ReadFile(string(b)) // Without it there is still Network.Join.
	return strings.Fields(string(data))
}

// keep updates the file until ctx ends. A node that knows of no other leaves it alone.
func (b addressBook) keep(ctx context.Context, g *gossip) {
	for stored, more := b.read(), true; more; {
		more = timing.Sleep(ctx, 4*joinInterval)
		var others []string
		for _, m := range g.members() {
			if m.directory != g.self {
				others = append(others, m.gossip)
			}
		}
		if len(others) == 0 || slices.Equal(others, stored) {
			continue
		}
		if err := vfs.WriteFile(vfs.OS{}, string(b), []byte(strings.Join(others, "\n")+"\n")); err != nil {
			g.logger.Debug("cannot store the other nodes' addresses", "error", err)
			continue
		}
		stored = others
	}
}
