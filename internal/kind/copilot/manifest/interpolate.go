package manifest

import (
	"cmp"
	"encoding/json"
	"regexp"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/document"
)

// Lookup gives the value of a ${VAR}.
type Lookup func(name string) (string, error)

// AsWritten is the Lookup that expands nothing.
func AsWritten(name string) (string, error) { return "${" + name + "}", nil }

// Shell is Copilot's own Lookup: its two built-in names, and then getenv.
func Shell(app, environment string, getenv func(string) (string, bool)) Lookup {
	builtIn := map[string]string{"COPILOT_APPLICATION_NAME": app, "COPILOT_ENVIRONMENT_NAME": environment}
	return func(name string) (string, error) {
		value, set := getenv(name)
		switch own, reserved := builtIn[name]; {
		case reserved && set && value != own:
			return "", diag.Input("copilot-variable-reserved", "${%s} is %s in this deploy, and the shell sets it to something else", name, own).Then("unset %s", name)
		case reserved:
			return own, nil
		case !set:
			return "", diag.Input("copilot-variable-unset", "the manifest uses ${%s}, which is not set", name).
				Then(`set it, even if only another environment uses it; or write \${%s} to keep the text`, name)
		}
		return value, nil
	}
}

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\\?\$\{([_a-zA-Z][_a-zA-Z0-9]*)\}`) })

// Unexpanded reports whether text has a ${VAR} in it.
func Unexpanded(text string) bool { return reference().MatchString(text) }

// interpolate returns a copy with ${VAR} expanded in every string value.
func interpolate(file string, written *yaml.Node, lookup Lookup) (*yaml.Node, error) {
	root := document.Clone(written)
	var texts []*yaml.Node
	for node := range document.Walk(root) {
		if node.Kind == yaml.ScalarNode && node.ShortTag() == "!!str" {
			texts = append(texts, node)
		}
	}
	for _, node := range texts {
		var failure error
		expanded := reference().ReplaceAllStringFunc(node.Value, func(match string) string {
			if match[0] == '\\' {
				return match[1:]
			}
			value, err := lookup(match[2 : len(match)-1])
			failure = cmp.Or(failure, err)
			return value
		})
		if failure != nil {
			return nil, diag.From(failure).At(file, node.Line)
		}
		if expanded != node.Value {
			if node.Tag, node.Value = "!!str", expanded; node.Style&yaml.LiteralStyle == 0 {
				node.Style = yaml.DoubleQuotedStyle
			}
		}
		var items []string
		if node.Style&yaml.LiteralStyle == 0 && json.Unmarshal([]byte(expanded), &items) == nil && len(items) > 0 {
			node.Kind, node.Tag, node.Value, node.Style = yaml.SequenceNode, "!!seq", "", 0
			for _, item := range items {
				node.Content = append(node.Content, document.String(item))
			}
		}
	}
	return root, nil
}

// Substituted lists the variables and build arguments that came from ${VAR}, which is how secrets get into a manifest.
func (m *Manifest) Substituted() []string {
	var values []string
	for _, c := range m.Containers {
		for _, keys := range [][]string{c.keys(string(Variables)), c.keys("image", "build", "args")} {
			for name, node := range document.Entries(document.Get(m.written, keys...)) {
				if Unexpanded(node.Value) {
					values = append(values, document.TextAt(document.Get(m.root, keys...), name.Value))
				}
			}
		}
	}
	return values
}
