package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker under `make build`.
var version string

func versionCommand() *cobra.Command {
	var out report
	return out.register(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			release := version
			if build, ok := debug.ReadBuildInfo(); ok && release == "" {
				release = build.Main.Version
			}
			platform := runtime.GOOS + "/" + runtime.GOARCH
			return out.print(cmd, map[string]string{"version": release, "go": runtime.Version(), "platform": platform},
				[][]any{{fmt.Sprintf("logchute %s (%s, %s)", release, runtime.Version(), platform)}})
		},
	})
}
