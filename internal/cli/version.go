package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/observe/build"
)

func (a *app) versionCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  delayd version --json",
		Args:    arguments(),
		RunE: func(*cobra.Command, []string) error {
			if asJSON {
				return a.encodeJSON(readBuild())
			}
			return a.printf("%s\n", readBuild())
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// binary describes this build of delayd.
type binary struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func readBuild() binary {
	return binary{Version: build.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (b binary) String() string {
	return fmt.Sprintf("delayd %s %s %s", b.Version, b.Go, b.Platform)
}
