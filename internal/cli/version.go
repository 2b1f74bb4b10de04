package cli

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/firstgo-dev/firstgo/internal/report"
)

// stamp is set by the release build's linker flags.
var stamp string

func version() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

const platform = runtime.GOOS + "/" + runtime.GOARCH

func versionLine() string { return fmt.Sprintf("firstgo %s %s", version(), platform) }

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: a.action(func(ctx context.Context, _ []string) error {
			report.Result(ctx, map[string]string{"version": version(), "platform": platform, "go": runtime.Version()})
			a.print(ctx, versionLine())
			return nil
		}),
	}
}
