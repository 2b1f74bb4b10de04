package cli

import (
	"context"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/report"
)

// openCache returns the cache, which is closed when the command ends. It costs
// nothing until it is used.
func (a *app) openCache(ctx context.Context) *cache.Cache {
	limit := int64(cache.DefaultLimit)
	if text := os.Getenv("FIRSTGO_CACHE_LIMIT"); text != "" {
		if size, err := parseSize("FIRSTGO_CACHE_LIMIT", text); err != nil {
			report.Warn(ctx, "%v; using %s", err, report.Size(limit))
		} else {
			limit = size
		}
	}
	c := cache.OpenLimited(cacheDir(), limit)
	a.closers = append(a.closers, func() { c.Close(ctx) })
	return c
}

// parseSize reads a size such as 500MB or 1.5GiB. what names the setting in an error.
func parseSize(what, text string) (int64, error) {
	digits := strings.TrimRight(strings.ToUpper(text), "KMGTIB ")
	scale, known := map[string]float64{
		"": 1, "B": 1, "KB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "KIB": 1 << 10, "MIB": 1 << 20, "GIB": 1 << 30, "TIB": 1 << 40,
	}[strings.TrimSpace(strings.ToUpper(text)[len(digits):])]
	number, err := strconv.ParseFloat(digits, 64)
	if size := number * scale; err == nil && known && size >= 0 && size < math.MaxInt64/2 {
		return int64(size), nil
	}
	return 0, diag.Input("usage", "%s is %q: expected a size such as 500MB or 2GB", what, text)
}
