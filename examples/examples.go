// Package examples holds the example projects that the binary can write out.
package examples

import "embed"

// Files has a folder for each example, bar those with a go.mod, which cannot be embedded.
//
//go:embed hello
//go:embed platform/.gitignore platform/README.md platform/*.yaml platform/*/*.tf platform/*/*.yaml platform/*/*.json
var Files embed.FS
