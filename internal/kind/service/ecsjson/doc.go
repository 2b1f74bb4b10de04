// Package ecsjson reads, compares and converts task and service definitions in
// AWS's own JSON. What a field may be called and hold comes from the SDK's
// schemas, so a new field of ECS needs only a newer SDK.
package ecsjson

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// Doc is a JSON object as encoding/json decodes it.
type Doc = map[string]any

// Text returns the string below keys, or "".
func Text(doc Doc, keys ...string) string {
	text, _ := Get(doc, keys...).(string)
	return text
}

// Object returns the object below keys, or nil.
func Object(doc Doc, keys ...string) Doc {
	object, _ := Get(doc, keys...).(Doc)
	return object
}

// Objects returns the objects in the list below keys. They are the document's own, not copies.
func Objects(doc Doc, keys ...string) []Doc {
	var objects []Doc
	items, _ := Get(doc, keys...).([]any)
	for _, item := range items {
		if object, ok := item.(Doc); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// Get follows keys down through objects. It returns nil if one is missing.
func Get(doc Doc, keys ...string) any {
	var value any = doc
	for _, key := range keys {
		object, _ := value.(Doc)
		value = object[key]
	}
	return value
}

// Pick returns a copy of the entries with these keys.
func Pick(doc Doc, keys ...string) Doc {
	picked := Clone(doc)
	maps.DeleteFunc(picked, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	return picked
}

// Clone returns a deep copy, which is never nil.
func Clone(doc Doc) Doc {
	clone := make(Doc, len(doc))
	for key, value := range doc {
		clone[key] = cloneValue(value)
	}
	return clone
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case Doc:
		return Clone(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = cloneValue(item)
		}
		return items
	}
	return value
}

// Format returns a document, or a part of one, as a file's content, with its keys sorted.
func Format(value any) []byte { return encode(value, "  ") }

func compact(value any) string { return string(bytes.TrimSpace(encode(value, ""))) }

func encode(value any, indent string) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // it holds only what JSON can
	return out.Bytes()
}
