package cli

import (
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/firstgo-dev/firstgo/internal/report"
)

const (
	widestHelp = 100
	// narrowestColumn is the least room in which a description stays beside its name.
	narrowestColumn = 36
)

// fitHelpToScreen makes every command's help as wide as the terminal, if it goes to one.
func (a *app) fitHelpToScreen(root *cobra.Command) {
	render := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		screen, isTerminal := terminal(a.Stdout)
		width, _, err := term.GetSize(screen)
		if !isTerminal || err != nil || width <= 0 {
			render(command, args)
			return
		}
		var text strings.Builder
		command.SetOut(&text)
		render(command, args)
		_, _ = io.WriteString(a.Stdout, fitHelp(text.String(), min(width, widestHelp)))
	})
}

// fitHelp folds cobra's help. Examples stay whole, to be copied.
func fitHelp(text string, width int) string {
	about, usage, _ := strings.Cut("\n"+text, "\nUsage:\n")
	var lines []string
	for line := range strings.SplitSeq(regexp.MustCompile(`(\S)\n(\S)`).ReplaceAllString(about, "$1 $2"), "\n") {
		lines = append(lines, report.Fold(line, width, len(line)-len(strings.TrimLeft(line, " "))))
	}
	row := regexp.MustCompile(`^( +-.*?  +| +[a-z-]+ +)(\S.*)$`)
	for line := range strings.SplitSeq("Usage:\n"+usage, "\n") {
		switch cells := row.FindStringSubmatch(line); {
		case strings.HasPrefix(line, "  firstgo "):
			lines = append(lines, line)
		case cells == nil:
			lines = append(lines, report.Fold(line, width, 0))
		case width-len(cells[1]) >= narrowestColumn:
			lines = append(lines, report.Fold(line, width, len(cells[1])))
		default:
			lines = append(lines, "  "+strings.TrimSpace(cells[1]), report.Fold("      "+cells[2], width, 6))
		}
	}
	return strings.TrimPrefix(strings.Join(lines, "\n"), "\n")
}
