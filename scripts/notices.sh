#!/bin/sh
# Writes the licences and notices of the code that is linked into a release, as they require.
set -eu
modules=$(for system in linux darwin windows; do
  GOOS=$system go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/firstgo || exit
done)
printf '%s\n' "Go $(go env GOROOT)" "$modules" | sort -u | while read -r name dir; do
  printf '\n===== %s\n\n' "$name"
  find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) | sort |
    while read -r file; do cat "$file"; done
done > THIRD_PARTY_NOTICES
