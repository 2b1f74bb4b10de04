package cli

import (
	"context"

	"github.com/firstgo-dev/firstgo/internal/artifact/build"
	"github.com/firstgo-dev/firstgo/internal/artifact/build/imagebuild"
	"github.com/firstgo-dev/firstgo/internal/artifact/cache"
	"github.com/firstgo-dev/firstgo/internal/kind/stack"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

func init() { kinds = append(kinds, func(w *workspace) unit.Kind { return stack.Kind(w.stackTools) }) }

func (w *workspace) stackTools(ctx context.Context) *stack.Tools {
	return shared(w.app, func() *stack.Tools { return w.stackToolsWith(w.openCache(ctx)) })
}

func (w *workspace) stackToolsWith(c *cache.Cache) *stack.Tools {
	images := w.images()
	return &stack.Tools{AWS: w.aws, Cache: c, Builder: build.New(c), Images: images, ImageBuilder: imagebuild.New(images)}
}
