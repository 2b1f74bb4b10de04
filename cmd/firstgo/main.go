// Command firstgo makes AWS deploys work on the first go, and proves it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/firstgo-dev/firstgo/internal/cli"
)

func main() {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	os.Exit(cli.Run(context.Background(), os.Args[1:], cli.Console{
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals,
	}))
}
