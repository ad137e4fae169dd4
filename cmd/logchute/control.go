package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/cmd/logchute/internal/api"
	"github.com/logchute/logchute/internal/suggest"
)

func controlCommands() []*cobra.Command {
	return []*cobra.Command{
		controlCommand("pause", "Have a running connector commit what it holds, and stop"),
		controlCommand("resume", "Start a connector that is paused or has failed"),
		controlCommand("restart", "Have a running connector commit, stop and start again"),
	}
}

func controlCommand(verb, short string) *cobra.Command {
	var process remote
	var out report
	return out.register(process.register(&cobra.Command{
		Use: verb + " CONNECTOR", Short: short, Example: "  logchute " + verb + " shop.lake", Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			return process.ask(cmd, func(client api.Client) error {
				status, err := client.Status(cmd.Context())
				if err != nil {
					return err
				}
				group, err := fullName(status, args[0])
				if err != nil {
					return err
				}
				pipeline, name, _ := strings.Cut(group, ".")
				c, err := client.Control(cmd.Context(), pipeline, name, verb)
				if err != nil {
					return err
				}
				return out.print(cmd, c, [][]any{{fmt.Sprintf("%s %s is %s.", c.Kind, c.Group, c.State)}})
			})
		},
	}))
}

// fullName returns a connector's full name. Its pipeline may be left out if that leaves no doubt.
func fullName(status api.Status, name string) (string, error) {
	var all, matches []string
	for _, pipeline := range status.Pipelines {
		for _, c := range pipeline.Connectors {
			if all = append(all, c.Group); slices.Contains([]string{c.Group, c.Name}, name) {
				matches = append(matches, c.Group)
			}
		}
	}
	switch nearest, near := suggest.Nearest(name, all); {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return "", usagef("several connectors are called %s; write one of: %s", name, strings.Join(matches, ", "))
	case len(all) == 0:
		return "", usagef("that process is a broker, and runs no connectors; name the one that does with --data-dir or --http")
	case near:
		return "", usagef("there is no connector %q; did you mean %s?", name, nearest)
	}
	return "", usagef("there is no connector %q; there are %s", name, strings.Join(all, ", "))
}
