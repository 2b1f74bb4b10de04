#!/bin/sh
# Writes the shell completions that a release's archives hold.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
go build -ldflags='-s -w' -o "$work/firstgo" ./cmd/firstgo
mkdir -p completions
"$work/firstgo" completion bash > completions/firstgo.bash
"$work/firstgo" completion zsh > completions/_firstgo
"$work/firstgo" completion fish > completions/firstgo.fish
"$work/firstgo" completion powershell > completions/firstgo.ps1
