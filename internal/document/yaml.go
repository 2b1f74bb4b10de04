package document

import (
	"bytes"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML writes a tree in block style, with each scalar's text and type kept.
func YAML(node *yaml.Node) ([]byte, error) {
	node = Clone(node)
	for n := range Walk(node) {
		// In a flow collection the encoder quotes some plain scalars, such as 12:30, and writes null as ''.
		n.Style &^= yaml.FlowStyle
		// The encoder does not write every block scalar back faithfully: it adds
		// lines to folded text, and mis-indents text that starts with white space.
		if n.Style&yaml.FoldedStyle != 0 {
			n.Style = n.Style&^yaml.FoldedStyle | yaml.LiteralStyle
		}
		if strings.Contains(n.Value, "\n") && strings.ContainsAny(n.Value[:1], " \t\n") || strings.ContainsAny(n.Value, "\u0085\u2028\u2029") {
			n.Style = n.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
		}
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(node), encoder.Close())
	return out.Bytes(), err
}
