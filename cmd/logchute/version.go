package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// version is set by the linker under `make build`.
var version string

// releaseName names this build. Without the linker's help it is what Go records:
// the clone's tag, or the time and hash of its commit.
func releaseName() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") {
		return build.Main.Version
	}
	return "devel" // It was built outside a clone, or with -buildvcs=false.
}

func versionCommand() *cobra.Command {
	var out report
	return out.register(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			release, platform := releaseName(), runtime.GOOS+"/"+runtime.GOARCH
			return out.print(cmd, map[string]string{"version": release, "go": runtime.Version(), "platform": platform},
				[][]any{{fmt.Sprintf("logchute %s (%s, %s)", release, runtime.Version(), platform)}})
		},
	})
}
