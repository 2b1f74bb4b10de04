// Package terraform holds the Terraform modules that the binary can write out.
package terraform

import "embed"

// Modules has a folder for each module.
//
//go:embed lambda-package/*.tf lambda-package/README.md
var Modules embed.FS
