package sim

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// wireTree turns a reply into maps, lists and scalars, or nil if it is absent.
func (p Protocol) wireTree(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice:
		if v.IsNil() {
			return nil
		}
	}
	switch value := v.Interface().(type) {
	case time.Time:
		return p.wireTime(value)
	case json.RawMessage:
		return value
	case []byte:
		return base64.StdEncoding.EncodeToString(value)
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return p.wireTree(v.Elem())
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = p.wireTree(v.Index(i))
		}
		return items
	case reflect.Map:
		members := map[string]any{}
		for key, value := range v.Seq2() {
			members[key.String()] = p.wireTree(value)
		}
		return members
	case reflect.Struct:
		return p.wireMembers(v)
	}
	return v.Interface()
}

func (p Protocol) wireTime(moment time.Time) any {
	switch {
	case moment.IsZero():
		return nil
	case p == Query:
		return moment.UTC().Format("2006-01-02T15:04:05.000Z")
	}
	return float64(moment.UnixMilli()) / 1000
}

func (p Protocol) wireMembers(v reflect.Value) map[string]any {
	members := map[string]any{}
	for _, f := range fieldsOf(v.Type()) {
		value := v.FieldByIndex(f.index)
		if value.IsZero() && (f.omitEmpty || value.Kind() == reflect.String) {
			continue
		}
		if p == CamelJSON && !f.tagged {
			f.name = strings.ToLower(f.name[:1]) + f.name[1:]
		}
		if tree := p.wireTree(value); tree != nil {
			members[f.name] = tree
		}
	}
	return members
}

// writeXML writes a wire tree as the query protocol's elements.
func writeXML(out *bytes.Buffer, name string, tree any) {
	out.WriteString("<" + name + ">")
	switch tree := tree.(type) {
	case nil:
	case map[string]any:
		for _, member := range slices.Sorted(maps.Keys(tree)) {
			writeXML(out, member, tree[member])
		}
	case []any:
		for _, item := range tree {
			writeXML(out, "member", item)
		}
	default:
		_ = xml.EscapeText(out, fmt.Append(nil, tree)) // a Buffer takes every write
	}
	out.WriteString("</" + name + ">")
}
