package inputs

import (
	"fmt"
	"testing"
	"unicode/utf8"
)

func outline(b body) (text string) {
	for _, e := range b.attributes {
		text += fmt.Sprintf("%s %s %q %v\n", e.place, e.name, e.text, e.calls)
	}
	for _, inner := range b.blocks {
		text += fmt.Sprintf("%s %s %q %q {\n%s}\n", inner.place, inner.kind, inner.labels, inner.text, outline(inner.body))
	}
	return text
}

// FuzzPiecesParseAsTheWhole holds the shortcut to HCL's own reading of the file.
func FuzzPiecesParseAsTheWhole(f *testing.F) {
	for _, text := range []string{
		"# a\n\n// b\ninclude \"a\" {\n  path = f(\"x\")\n}\n\n# c\nlocals { a = 1 }\nskip = true\ninputs = {\n  a = {\n  }\n}",
		"a {\r\n  b { c = 1 }\r\n}\r\n\r\nd = {}\r\n# last",
		"generate \"a\" {\n  contents = <<E\nprovider {\n}\n# kept\nx { y = 1 }\nE\n}\n",
		"a = <<E\n}\n# ${file(\"x\")}\nE\n",
		"/*\na {\n}\nb { c = 1 }\n*/\nd {}\n",
		"a = [\n{}\n,\n{}\n]\n",
		"a = {}\na = {}\n",
		"a {}\n}\n",
		"\ufeff# a\na {}\n\ufeffb {}\n",
		"a {}\n\r \nb {}\n",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		s := source{"u/" + configName, text, nativeSyntax}
		whole, shared := s.parse(), new(Parser).parse(s)
		if whole.broken != shared.broken || outline(whole.body) != outline(shared.body) {
			t.Errorf("as a whole: %s\n%s\nin pieces: %s\n%s", whole.broken, outline(whole.body), shared.broken, outline(shared.body))
		}
	})
}
