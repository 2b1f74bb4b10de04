package template

import (
	"cmp"

	"github.com/firstgo-dev/firstgo/internal/document"
)

// Source is where a deployed template says that a function's code comes from. A
// field is empty if the template does not say, or says it in terms of other resources.
type Source struct {
	// Key is the S3 key or URI of a zip, and Image the URI of an image.
	Key, Image string
	Inline     bool
	// Alias says that SAM publishes an alias for the function.
	Alias bool
}

// Sources returns the Source of each resource, by logical id, given the values of parameters and pseudo parameters.
func (t *Template) Sources(values map[string]string) map[string]Source {
	r := &resolver{template: t, value: func(name string) (string, bool) {
		value, known := values[name]
		return value, known
	}}
	resources, _, _ := r.unroll(t.section("Resources"), nil)
	sources := map[string]Source{}
	for _, resource := range resources {
		code := r.resolve(cmp.Or(t.property(resource, "CodeUri"), t.property(resource, "Code")))
		source := Source{
			Inline: t.property(resource, "InlineCode") != nil || document.Get(code, "ZipFile") != nil,
			Alias:  t.property(resource, "AutoPublishAlias") != nil,
		}
		source.Key, _ = r.text(cmp.Or(document.Get(code, "Key"), document.Get(code, "S3Key"), code))
		source.Image, _ = r.text(cmp.Or(t.property(resource, "ImageUri"), document.Get(code, "ImageUri")))
		sources[resource.id] = source
	}
	return sources
}
