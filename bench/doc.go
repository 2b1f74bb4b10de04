// Package bench measures firstgo beside its peers, in one run, at a usual size
// and at ten times it. It prints ratios of time, CPU and peak memory:
//
//	go test ./bench -bench . -benchtime 1x -timeout 1h
//
// Memory is read from /proc, so it is measured on Linux only.
package bench
