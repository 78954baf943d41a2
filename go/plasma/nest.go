package plasma

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Nest describes an element as Python sees it. It is a Component, or a Tuple or Dict of other nests.
type Nest interface {
	// leaves returns the components, each named by its path. The nest itself has the given path.
	leaves(path string) []Component
}

// A Tuple is a Nest that Python sees as a tuple.
type Tuple []Nest

// A Dict is a Nest that Python sees as a dict.
type Dict map[string]Nest

// Components returns the tuple's components for a StagingConfig, with the names that Python gives them. They are in
// the order of the tuple's items, and of each Dict's sorted keys. As in Python, an empty Tuple or Dict inside it gets
// a component too, which is a Uint8 tensor with no items.
func (t Tuple) Components() []Component {
	return flatten(t, t, make([]string, len(t)))
}

// Components returns the dict's components, as Tuple.Components does.
func (d Dict) Components() []Component {
	keys, items := d.sorted()
	if !slices.ContainsFunc(keys, func(key string) bool { return key != "" && !isPath(key) }) {
		return d.leaves(root) // As names, these keys would be taken for paths, or for no names.
	}
	return flatten(d, items, keys)
}

// flatten names the components by their paths, unless nothing nests inside the top level. Then they get flatNames.
func flatten(top Nest, items []Nest, flatNames []string) []Component {
	var flat []Component
	for i, item := range items {
		component, isLeaf := item.(Component)
		if !isLeaf {
			return top.leaves(root)
		}
		component.Name = flatNames[i]
		flat = append(flat, component)
	}
	return flat
}

// docs/protocol.md specifies paths. Each starts with the root, and has a step for each level.
const root = "$"

func (c Component) leaves(path string) []Component {
	c.Name = path
	return []Component{c}
}

func (t Tuple) leaves(path string) (all []Component) {
	digits := len(strconv.Itoa(len(t) - 1)) // Leading zeros keep the items in order when the store sorts their names.
	for i, item := range t {
		all = append(all, leavesOf(item, fmt.Sprintf("%s[%0*d]", path, digits, i))...)
	}
	return orEmpty(all, path, "tuple")
}

func (d Dict) leaves(path string) (all []Component) {
	keys, items := d.sorted()
	for i, key := range keys {
		all = append(all, leavesOf(items[i], path+keyStep(key))...)
	}
	return orEmpty(all, path, "dict")
}

func (d Dict) sorted() (keys []string, items []Nest) {
	keys = slices.Sorted(maps.Keys(d))
	for _, key := range keys {
		items = append(items, d[key])
	}
	return keys, items
}

// leavesOf turns a nil item into a component with no type, which the store refuses.
func leavesOf(item Nest, path string) []Component {
	if item == nil {
		item = Component{}
	}
	return item.leaves(path)
}

func orEmpty(all []Component, path, kind string) []Component {
	if len(all) == 0 && path != root {
		return []Component{{Name: path + "<empty/" + kind + "#0>.nothing", DType: Uint8}}
	}
	return all
}

// Path returns the name by which Element.Tensor finds a tensor of a nested element. Each step is an int, for an item of
// a tuple or list, or a string, for a key of a dict or a field of a namedtuple. So Path(0, "pixels") stands for
// Python's element[0]["pixels"]. A step of any other type counts as the key that fmt.Sprint makes of it.
func Path(steps ...any) string {
	path := root
	for _, step := range steps {
		if index, isIndex := step.(int); isIndex {
			path += fmt.Sprintf("[%d]", index)
		} else {
			path += keyStep(fmt.Sprint(step))
		}
	}
	return path
}

// keyStep quotes a key exactly as Python's json module does, which Go's does not.
func keyStep(key string) string {
	var quoted strings.Builder
	for _, char := range []byte(key) {
		switch at := strings.IndexByte("\"\\\b\f\n\r\t", char); {
		case at >= 0:
			quoted.WriteString(`\` + `"\bfnrt`[at:at+1])
		case char < ' ':
			fmt.Fprintf(&quoted, `\u%04x`, char)
		default:
			quoted.WriteByte(char)
		}
	}
	return `["` + quoted.String() + `"]`
}

// stepPattern matches an index, a key, or the type, position and name of a record's field.
var stepPattern = regexp.MustCompile(`\[0*(\d+)\]|\["(?:[^"\\]|\\.)*"\]|<([^#\[]+)#0*(\d+)>\.([\pL\pN_]+)`)

func isPath(name string) bool { return name != root && stepPattern.ReplaceAllString(name, "") == root }

// plainPath spells a component's name as Path would. That drops what only Python needs, such as a namedtuple's type.
func plainPath(name string) string {
	if !isPath(name) {
		return Path(name)
	}
	return stepPattern.ReplaceAllStringFunc(name, func(step string) string {
		parts := stepPattern.FindStringSubmatch(step)
		switch index, record, position, field := parts[1], parts[2], parts[3], parts[4]; {
		case record == "text": // It marks an array of str, and is no level of its own.
			return ""
		case index != "" || record == "list":
			return "[" + cmp.Or(index, position) + "]"
		case record != "":
			return keyStep(field)
		}
		return step
	})
}
