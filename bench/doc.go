// Package bench measures firstgo beside its peers, in one run, at a usual size
// and at ten times it. It prints ratios of time, CPU and peak memory:
//
//	CGO_ENABLED=0 go test ./bench -bench . -benchtime 1x
//
// It needs Linux, and zip, crane, skopeo, docker-registry and terragrunt on PATH.
// Without cgo, firstgo is the static program that a release holds.
package bench
