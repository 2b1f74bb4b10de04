package inputs

import (
	"path"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/firstgo-dev/firstgo/internal/unit"
)

// Providers and remote modules open files too, such as an archive's source_dir.
// Their schemas are not at hand, so a string counts as a path if it starts like
// one or if its attribute is named like one. All below that path is then read.

func lastWord(name string) string { return name[strings.LastIndexAny(name, "_-")+1:] }

func namesPath(attribute string) bool {
	switch lastWord(attribute) {
	case "source", "src", "file", "files", "filename", "path", "paths", "dir", "dirs", "directory", "folder",
		"context", "dockerfile", "chart", "script", "scripts", "zip", "requirements":
		return true
	}
	return namesCommand(attribute)
}

func namesCommand(attribute string) bool {
	return slices.Contains([]string{"command", "commands", "program", "execute"}, lastWord(attribute))
}

// readBelow is a read that git may ignore with no harm: a provider may write there, or never look.
func readBelow(dir string, match func(string) bool, via []string) unit.Read {
	return unit.Read{Path: dir, Below: true, Guessed: true, Match: match, Via: via}
}

// mentionIn evaluates an attribute, and notes the paths in its value.
func (m *module) mentionIn(e *expression, bound bindings) {
	value := m.valueWith(e, bound)
	if slices.Contains(sourceAttributes, e.name) {
		m.requireSource(e.place, e.name, value)
	} else if namesPath(e.name) && e.uses("path") && !e.reads {
		m.doubtUnknown(e.place, e.name, value)
	}
	m.mention(value, e.name, m.through(e.place))
}

// sourceAttributes name code to be packaged, which must exist.
var sourceAttributes = []string{"source_dir", "source_file", "source_path"}

// requireSource takes a path or, as terraform-aws-lambda does, a map with one or a list of both.
func (m *module) requireSource(place, attribute string, value cty.Value) {
	written, known := asText(value)
	switch {
	case known && m.copy.remote && !strings.HasPrefix(written, "../") && !strings.HasPrefix(written, m.files.root+"/"): // it may come with the module
	case known && written != "" && !strings.ContainsAny(written, "*?[{"):
		m.require(place, written)
		for _, name := range slices.DeleteFunc(m.locate(written), m.writes) {
			m.trace.note(unit.Read{Path: name, Below: true, Match: func(string) bool { return false }}) // so that git's ignoring it is noticed
		}
	case !value.IsKnown():
		m.doubtUnknown(place, attribute, value)
	case !value.IsNull() && value.CanIterateElements():
		for key, item := range value.Elements() {
			if !isMapping(value) || key.AsString() == "path" {
				m.requireSource(place, attribute, item)
			}
		}
	}
}

func (m *module) doubtUnknown(place, attribute string, value cty.Value) {
	if !value.IsKnown() && knownPrefix(value) == "" {
		m.trace.doubt(place + ": " + attribute + " is a path that is only known at run time")
	}
}

// require puts the unit in doubt if none of the paths, of which one must exist, is in the repository.
func (m *module) require(place string, written ...string) {
	var names []string
	for _, name := range written {
		names = append(names, m.locate(name)...)
	}
	if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return m.files.typeOf(name) != absent || m.writes(name) }) {
		m.trace.doubt(place + ": " + written[0] + " " + errMissing.Error())
	}
}

// mention notes the paths in the value of an attribute.
func (m *module) mention(value cty.Value, attribute string, via []string) {
	switch {
	case isMapping(value):
		for key, item := range value.Elements() {
			m.mention(item, key.AsString(), via)
		}
	case value.IsKnown() && !value.IsNull() && value.CanIterateElements():
		for _, item := range value.Elements() {
			m.mention(item, attribute, via)
		}
	case value.Type() != cty.String:
	case namesCommand(attribute):
		for _, word := range strings.FieldsFunc(knownPrefix(value), func(r rune) bool { return strings.ContainsRune(" \t\r\n\"';&|<>()=", r) }) {
			m.mentionPath(word, true, via)
		}
		fallthrough
	default:
		text := knownPrefix(value)
		if !value.IsKnown() && text != "" {
			text += "*"
		}
		m.mentionPath(text, namesPath(attribute), via)
	}
}

func (m *module) mentionPath(text string, named bool, via []string) {
	if text == "" || strings.Contains(text, "\n") || !named && !isRelative(text) && !strings.HasPrefix(text, m.files.root+"/") {
		return
	}
	// Of a glob, or a path whose end is unknown, the last whole folder is sure.
	if wild := strings.IndexAny(strings.TrimPrefix(text, m.files.root), "*?[{"); wild >= 0 {
		if strings.HasPrefix(text, m.files.root) {
			wild += len(m.files.root)
		}
		if text, _ = path.Split(text[:wild]); text == "" {
			return
		}
	}
	for _, name := range m.locate(text) {
		m.trace.note(readBelow(name, nil, via))
	}
}
