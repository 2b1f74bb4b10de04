version: 2
project_name: firstgo

before:
  hooks:
    - sh scripts/completions.sh
    - sh scripts/notices.sh

builds:
  - main: ./cmd/firstgo
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/firstgo-dev/firstgo/internal/cli.stamp=v{{ .Version }}
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  # No version in the name, so that one URL always gives the latest. scripts/install.sh relies on it.
  - name_template: "firstgo_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, THIRD_PARTY_NOTICES, README*, firstgo.schema.json, docs/*, completions/*]

checksum:
  name_template: checksums.txt

release:
  draft: true
  prerelease: auto
