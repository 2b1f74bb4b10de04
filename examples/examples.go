// Package examples holds the example projects that the binary can write out.
package examples

import (
	"embed"
	"io/fs"

	"golang.org/x/tools/txtar"
)

// The patterns leave out what running an example in place makes.
//
//go:embed hello shop copilot copilot/copilot/.workspace
//go:embed platform/.gitignore platform/README.md platform/*.yaml platform/*/*.tf platform/*/*.yaml platform/*/*.json
var embedded embed.FS

// modules is a copy of each folder that has a go.mod, which Go refuses to embed.
//
//go:embed modules.txtar
var modules []byte

// Names lists the examples.
func Names() []string {
	names, _ := fs.Glob(embedded, "*") // the pattern is well formed
	return names
}

// Trees returns file systems that together hold a folder for each example.
func Trees() ([]fs.FS, error) {
	copies, err := txtar.FS(txtar.Parse(modules))
	return []fs.FS{embedded, copies}, err
}
