package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/firstgo-dev/firstgo/internal/atomicfile"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/report"
	"github.com/firstgo-dev/firstgo/terraform"
)

func init() { initCommands = append(initCommands, initTerraformCommand) }

func initTerraformCommand(a *app) *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use:     "terraform-module DIR",
		Short:   "Write the lambda-package module for Terraform, OpenTofu and Terragrunt",
		Example: "  firstgo init terraform-module modules/lambda-package",
		Args:    cobra.ExactArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			written, err := writeTerraformModule(args[0], force)
			if err != nil {
				return err
			}
			report.Result(ctx, struct {
				Dir     string   `json:"dir"`
				Written []string `json:"written"`
			}{args[0], written})
			if len(written) == 0 {
				a.print(ctx, args[0]+" is up to date")
			} else {
				a.print(ctx, fmt.Sprintf("wrote %s to %s; its README.md shows how to use it", diag.Count(len(written), "file"), args[0]))
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&force, "force", false, "update a copy of the module that differs from this release's")
	return command
}

// writeTerraformModule writes all of the module's files that differ, or none.
func writeTerraformModule(dir string, force bool) (written []string, err error) {
	const module = "lambda-package"
	entries, err := terraform.Modules.ReadDir(module)
	if err != nil {
		return nil, err
	}
	main, _ := os.ReadFile(filepath.Join(dir, "main.tf"))
	isCopy := bytes.Contains(main, []byte(`var.firstgo, "lambda-package"`))
	others, _ := os.ReadDir(dir)
	for _, other := range others {
		if !isCopy && filepath.Ext(other.Name()) == ".tf" {
			return nil, diag.Input("file-exists", "%s holds another Terraform module", dir).Then("name a new folder, such as %s", filepath.Join(dir, module))
		}
	}

	written, contents := []string{}, map[string][]byte{}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if contents[path], err = terraform.Modules.ReadFile(module + "/" + entry.Name()); err != nil {
			return nil, err
		}
		switch there, err := os.ReadFile(path); {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, diag.Input("usage", "cannot write the module to %s: %w", dir, err)
		case err == nil && bytes.Equal(there, contents[path]):
		case err == nil && !isCopy:
			return nil, diag.Input("file-exists", "%s exists", path).Then("name a new folder, such as %s", filepath.Join(dir, module))
		case err == nil && !force:
			return nil, diag.Input("file-exists", "%s differs from this release's", path).Then("add --force to replace it")
		default:
			written = append(written, path)
		}
	}
	for _, path := range written {
		if err := atomicfile.Write(path, contents[path], 0o644); err != nil {
			return nil, err
		}
	}
	return written, nil
}
