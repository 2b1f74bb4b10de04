package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryHelpFitsTheScreenAndLosesNoWord(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(command *cobra.Command) {
		var text strings.Builder
		command.SetOut(&text)
		if err := command.Help(); err != nil {
			t.Fatal(err)
		}
		for _, width := range []int{50, 80} {
			fitted := fitHelp(text.String(), width)
			if !slices.Equal(strings.Fields(fitted), strings.Fields(text.String())) {
				t.Errorf("%s has other words at %d columns:\n%s", command.CommandPath(), width, fitted)
			}
			for line := range strings.SplitSeq(fitted, "\n") {
				if len([]rune(line)) > width && !strings.HasPrefix(line, "  firstgo ") {
					t.Errorf("%s is wider than %d: %q", command.CommandPath(), width, line)
				}
			}
		}
		for _, below := range command.Commands() {
			visit(below)
		}
	}
	visit(new(app).rootCommand())
}
