package cli

import "github.com/spf13/cobra"

func init() { commands = append(commands, initCommand) }

// initCommands holds the constructor of each subcommand of init.
var initCommands []func(*app) *cobra.Command

func initCommand(a *app) *cobra.Command {
	command := &cobra.Command{Use: "init", Short: "Write files to start from", RunE: needsSubcommand}
	for _, sub := range initCommands {
		command.AddCommand(sub(a))
	}
	return command
}
