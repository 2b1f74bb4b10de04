// Command digest prints the digest of a folder's zip. It takes the folder and a cache.
package main

import (
	"context"
	"os"

	"github.com/firstgo-dev/firstgo/internal/artifact/archive"
	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
)

func main() {
	z, err := archive.Make(context.Background(), cache.Open(os.Args[2]), archive.Spec{Sources: []archive.Source{{Path: os.Args[1]}}})
	if err != nil {
		panic(err)
	}
	print(z.Hex())
}
