package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firstgo-dev/firstgo/examples"
	"github.com/firstgo-dev/firstgo/internal/proc"
	"github.com/firstgo-dev/firstgo/internal/scaffold"
)

func init() { initCommands = append(initCommands, initExampleCommand) }

func initExampleCommand(a *app) *cobra.Command {
	var name string
	command := &cobra.Command{
		Use:     "example DIR",
		Short:   "Write an example project",
		Example: "  firstgo init example hello && firstgo deploy -C hello --sandbox",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			files, err := scaffold.Example(examples.Files, name, args[0])
			if err != nil {
				return err
			}
			next := "rehearse it with: firstgo deploy --sandbox -C " + proc.Quote(args[0])
			if _, err := examples.Files.ReadFile(name + "/README.md"); err == nil {
				next = "its README.md shows how to deploy it"
			}
			return a.create(ctx, next, files...)
		}),
	}
	command.Flags().StringVar(&name, "name", "hello", "which `example`: "+strings.Join(scaffold.Examples(examples.Files), ", "))
	return command
}
