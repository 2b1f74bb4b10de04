// Package template reads SAM and CloudFormation templates, finds the local paths
// in them, and writes them back with those paths replaced and all else as it was.
package template

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/document"
)

// CloudFormation's limits on a template's size, in bytes.
const (
	MaxInline = 51_200
	MaxSize   = 1 << 20
)

// The transforms that are known to depend on nothing but the template and its parameters.
const (
	Serverless         = "AWS::Serverless-2016-10-31"
	LanguageExtensions = "AWS::LanguageExtensions"
)

// Template is one template file.
type Template struct {
	File string
	Root *yaml.Node
	// Assets is set by Scan.
	Assets []*Asset

	text    string
	slots   []*slot
	changed bool
	repeats []*diag.Error
}

// Parse reads a template from its bytes, and checks its outline.
func Parse(file string, data []byte) (*Template, error) {
	root, repeats, err := document.ParseLoosely(file, data)
	if err != nil {
		return nil, err
	}
	text, _ := document.Text(file, data) // Parse has decoded it
	t := &Template{File: file, Root: root, text: text, repeats: repeats, changed: len(repeats) > 0}
	return t, t.checkOutline()
}

func (t *Template) checkOutline() error {
	if !document.IsMap(t.Root) {
		return document.Expected(t.File, t.Root, "the template", "a map with Resources")
	}
	for _, section := range []string{"Resources", "Parameters", "Conditions", "Mappings", "Outputs", "Globals"} {
		if node := document.Get(t.Root, section); !document.IsNull(node) && !document.IsMap(node) {
			return document.Expected(t.File, node, section, "a map")
		}
	}
	if len(document.Keys(t.section("Resources"))) == 0 {
		err := diag.Input("template-invalid", "expected a Resources section with at least one resource").At(t.File, 1)
		if near := diag.Nearest("Resources", document.Keys(t.Root)); near != "" && near != "Resources" {
			err = err.At(t.File, keyLine(t.Root, near)).With("found " + near)
		}
		return err
	}
	for name, body := range document.Entries(t.section("Resources")) {
		if strings.HasPrefix(name.Value, "Fn::") {
			continue
		}
		if !document.IsMap(body) {
			return document.Expected(t.File, body, "resource "+name.Value, "a map with Type and Properties")
		}
		if document.TextAt(body, "Type") == "" && document.Get(body, "Fn::Transform") == nil {
			return diag.Input("template-invalid", "resource %s: expected a Type, such as AWS::Serverless::Function", name.Value).At(t.File, name.Line)
		}
		if properties := document.Get(body, "Properties"); !document.IsNull(properties) && !document.IsMap(properties) && !document.HasCustomTag(properties) {
			return document.Expected(t.File, properties, name.Value+".Properties", "a map")
		}
	}
	return nil
}

func keyLine(mapping *yaml.Node, name string) int {
	for key := range document.Entries(mapping) {
		if key.Value == name {
			return key.Line
		}
	}
	return 0
}

func (t *Template) section(name string) *yaml.Node { return document.Get(t.Root, name) }

// Parameter is one entry of the Parameters section.
type Parameter struct {
	Name, Type string
	Default    string
	HasDefault bool
	NoEcho     bool
	Allowed    []string
	Line       int
}

// FromSSM reports whether the value names an SSM parameter, which AWS reads at each update.
func (p Parameter) FromSSM() bool { return strings.HasPrefix(p.Type, "AWS::SSM::Parameter::Value") }

var (
	respeltNumber = regexp.MustCompile(`^[-+.]?\d[\w.:+-]*$`)
	plainInteger  = regexp.MustCompile(`^(0|-?[1-9]\d{0,14})$`)
)

// ReadsBack reports whether CloudFormation can be relied on to give a value back
// as it was written. It may respell a number, and a default that YAML 1.1 does not read as text.
func (p Parameter) ReadsBack(value string, isDefault bool) bool {
	number := respeltNumber.MatchString(value) && !plainInteger.MatchString(value)
	boolean := yaml11Booleans[value] != "" || strings.EqualFold(value, "true") || strings.EqualFold(value, "false")
	respelt := (number && p.Type == "Number") || (isDefault && (number || boolean))
	return !p.FromSSM() && !respelt
}

// Parameters returns the template's parameters in order.
func (t *Template) Parameters() []Parameter {
	var parameters []Parameter
	for name, body := range document.Entries(t.section("Parameters")) {
		p := Parameter{Name: name.Value, Type: document.TextAt(body, "Type"), Line: name.Line}
		p.Default, p.HasDefault = document.Scalar(document.Get(body, "Default"))
		p.NoEcho = slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(document.TextAt(body, "NoEcho")))
		for _, allowed := range document.Items(document.Get(body, "AllowedValues")) {
			p.Allowed = append(p.Allowed, allowed.Value)
		}
		parameters = append(parameters, p)
	}
	return parameters
}

// ResourceTypes returns the type of each resource that is written out, by logical id.
func (t *Template) ResourceTypes() map[string]string {
	types := map[string]string{}
	for name, body := range document.Entries(t.section("Resources")) {
		types[name.Value] = document.TextAt(body, "Type")
	}
	return types
}

// Transforms returns the names in the Transform section.
func (t *Template) Transforms() []string {
	node := t.section("Transform")
	items := document.Items(node)
	if items == nil && !document.IsNull(node) {
		items = []*yaml.Node{node}
	}
	var names []string
	for _, item := range items {
		names = append(names, item.Value+document.TextAt(item, "Name"))
	}
	return names
}

// hasMacro reports whether code on AWS's side may add to the template.
func (t *Template) hasMacro() bool {
	if slices.ContainsFunc(t.Transforms(), func(name string) bool { return name != Serverless && name != LanguageExtensions }) {
		return true
	}
	for node := range document.Walk(t.Root) {
		if node.Tag == "!Transform" || document.Get(node, "Fn::Transform") != nil {
			return true
		}
	}
	return false
}

// ResolvedByAWS names something whose value only CloudFormation knows, so that
// equal text does not prove an equal stack. It is "" if there is nothing.
func (t *Template) ResolvedByAWS() string {
	for _, p := range t.Parameters() {
		if p.NoEcho || strings.HasPrefix(p.Type, "AWS::SSM::") {
			return "the parameter " + p.Name
		}
	}
	if t.hasMacro() {
		return "a macro"
	}
	for node := range document.Walk(t.Root) {
		switch kind := document.TextAt(node, "Type"); {
		case strings.Contains(node.Value, "{{resolve"):
			return "a dynamic reference"
		case kind == "AWS::CloudFormation::Stack" || kind == "AWS::Serverless::Application":
			return "a nested stack"
		case strings.HasSuffix(kind, "::MODULE"):
			return "a module"
		case node.Tag == "!GetStackOutput" || document.Get(node, "Fn::GetStackOutput") != nil:
			return "another stack's output"
		}
	}
	return ""
}

// SecretOutputs names the outputs that are made from a NoEcho parameter.
func (t *Template) SecretOutputs() []string {
	parameters := t.Parameters()
	var names []string
	for name, body := range document.Entries(t.section("Outputs")) {
		for _, use := range uses(document.Get(body, "Value")) {
			if slices.ContainsFunc(parameters, func(p Parameter) bool { return p.NoEcho && p.Name == use.name }) {
				names = append(names, name.Value)
			}
		}
	}
	return names
}

// WithoutSecrets returns a copy whose NoEcho parameters have no default or allowed values.
func (t *Template) WithoutSecrets() *Template {
	clean := &Template{File: t.File, Root: document.Clone(t.Root), text: t.text, changed: t.changed}
	for _, p := range t.Parameters() {
		if p.NoEcho && (p.HasDefault || p.Allowed != nil) {
			document.Delete(document.Get(clean.Root, "Parameters", p.Name), "Default")
			document.Delete(document.Get(clean.Root, "Parameters", p.Name), "AllowedValues")
			clean.changed = true
		}
	}
	return clean
}

// IsJSON reports whether the template was written in JSON.
func (t *Template) IsJSON() bool { return document.LooksLikeJSON(t.text) && json.Valid([]byte(t.text)) }

// CloudFormation reads neither aliases nor merge keys, so text that may have them is written afresh.
var mayAlias = regexp.MustCompile(`(?m)(^|[\s\[{,])[&*][\w-]|<<\s*:|^(---|\.\.\.|%)`)

// Render returns the template with its assets' replacements, as JSON if asked
// or if it was. With nothing to replace it is the text itself, comments and all.
func (t *Template) Render(asJSON bool) ([]byte, error) {
	for _, s := range t.slots {
		if err := s.fill(t); err != nil {
			return nil, err
		}
	}
	isJSON := t.IsJSON()
	if !t.changed && len(t.text) <= MaxInline && (isJSON || !asJSON && !mayAlias.MatchString(t.text)) {
		return []byte(t.text), nil
	}
	if !asJSON && !isJSON {
		return document.YAML(t.Root)
	}
	compact := document.JSON(longForm(t.Root))
	var indented bytes.Buffer
	if err := json.Indent(&indented, compact, "", "  "); err != nil || indented.Len() >= MaxInline {
		return compact, err
	}
	return append(indented.Bytes(), '\n'), nil
}

// longForm returns a copy without YAML's short tags, which means to CloudFormation what node does.
func longForm(node *yaml.Node) *yaml.Node {
	out := *node
	out.Content = nil
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			child = longForm(child)
		}
		out.Content = append(out.Content, child)
	}
	if !document.HasCustomTag(node) {
		// CloudFormation reads YAML 1.1.
		if truth, isBool := yaml11Booleans[node.Value]; isBool && node.Kind == yaml.ScalarNode && node.Style == 0 {
			out.Tag, out.Value = "!!bool", truth
		}
		return &out
	}
	name, argument := functionName(node.Tag), &out
	out.Tag, out.Style = map[yaml.Kind]string{yaml.ScalarNode: "!!str", yaml.SequenceNode: "!!seq", yaml.MappingNode: "!!map"}[node.Kind], yaml.DoubleQuotedStyle
	if resource, attribute, dotted := strings.Cut(node.Value, "."); name == "Fn::GetAtt" && dotted {
		argument = document.List(document.String(resource), document.String(attribute))
	}
	return call(name, argument)
}

var yaml11Booleans = map[string]string{
	"yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

var unreadable = regexp.MustCompile(`[?[:^ascii:]]+`)

// AsReadBack returns text as it compares with what CloudFormation gives back,
// which has "?" for every character outside ASCII.
func AsReadBack(text string) string { return unreadable.ReplaceAllString(text, "?") }

// Fingerprint is equal for a template that was sent and the same one read back.
// It cannot tell apart two that differ only outside ASCII.
func Fingerprint(text string) string {
	data := []byte(strings.TrimSpace(AsReadBack(text)))
	if root, _, err := document.ParseLoosely("", append(data, '\n')); err == nil {
		data = document.JSON(longForm(root))
	}
	return fmt.Sprintf("%x", sha256.Sum256(data))
}
