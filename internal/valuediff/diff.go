// Package valuediff works out how one JSON value became another, attribute by
// attribute, in a form that a terminal or a browser can show.
//
// A result never holds a sensitive value, nor anything of its shape: only
// whether it changed. Its size is bounded whatever the size of the values.
package valuediff

import "encoding/json"

// Change is two values and the engines' marks on them. It decodes from the
// "change" of a plan's JSON. A value that is empty or null is absent, and so is
// a member that is null.
type Change struct {
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
	// A mark is true, or a container that holds the marks of the value's parts.
	BeforeSensitive json.RawMessage `json:"before_sensitive"`
	AfterSensitive  json.RawMessage `json:"after_sensitive"`
	AfterUnknown    json.RawMessage `json:"after_unknown"`
	// ReplacePaths are lists of keys and indexes.
	ReplacePaths [][]json.RawMessage `json:"replace_paths"`
}

// Options hide more than the marks do.
type Options struct {
	// Secrets are hidden wherever they turn up, as are those that the change marks.
	Secrets *Secrets
	// Resource means that the outermost keys are a schema's names, which are never secret.
	Resource bool
	// SecretName reports whether a member is hidden for its name. Booleans never are.
	SecretName func(name string) bool
	// SecretText reports whether a string is hidden for what it looks like.
	SecretText func(text string) bool
}

// Action is what became of a value.
type Action string

// The actions.
const (
	Unchanged Action = "unchanged"
	Added     Action = "added"
	Removed   Action = "removed"
	Changed   Action = "changed"
)

// Kind says which fields of a Node tell its story.
type Kind string

// The kinds of node.
const (
	Scalar    Kind = "scalar"    // Before and After
	Sensitive Kind = "sensitive" // nothing
	Object    Kind = "object"    // Children, by Key
	List      Kind = "list"      // Children, in order
	Text      Kind = "text"      // a string of several lines; Children are of kind Line
	Line      Kind = "line"      // Text
	JSON      Kind = "json"      // a string that holds JSON; its one child is the document
	Reshaped  Kind = "reshaped"  // a value that changed its type; Children are the removed and the added
	Large     Kind = "large"     // a value too large or deep to take apart
	Omitted   Kind = "omitted"   // Count siblings for which the result had no room
)

// Node is the difference in one value.
type Node struct {
	// Key is the value's name, if its parent is an Object.
	Key    string `json:"key,omitempty"`
	Kind   Kind   `json:"kind"`
	Action Action `json:"action"`
	// Before and After are literals, ready to print: strings are quoted and
	// escaped, and numbers keep every digit. An unchanged value has only After.
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
	// Text is a line as it is, without its newline.
	Text     string `json:"text,omitempty"`
	Children []Node `json:"children,omitempty"`
	Count    int    `json:"count,omitempty"`

	// Unknown means that the new value is known only after the apply.
	Unknown           bool `json:"unknown,omitempty"`
	ForcesReplacement bool `json:"forces_replacement,omitempty"`
	// Cosmetic means that a Sensitive value changed only in being marked so, or
	// a JSON string only in its layout.
	Cosmetic bool `json:"cosmetic,omitempty"`
	// Clipped means that only a part of a literal or a line is given: where it differs, if it does.
	Clipped bool `json:"clipped,omitempty"`
}

// Size counts the nodes of a tree, and the bytes of their texts.
func (n Node) Size() (nodes, bytes int) {
	nodes, bytes = 1, n.ownBytes()
	for _, child := range n.Children {
		childNodes, childBytes := child.Size()
		nodes, bytes = nodes+childNodes, bytes+childBytes
	}
	return nodes, bytes
}

func (n Node) ownBytes() int { return len(n.Key) + len(n.Before) + len(n.After) + len(n.Text) }

// Group is a run of a node's children.
type Group struct {
	// Folded means that they are unchanged, and far from any change.
	Folded bool
	Nodes  []Node
}

// Len counts the values in a group, the omitted ones included.
func (g Group) Len() int {
	total := 0
	for _, n := range g.Nodes {
		total += max(n.Count, 1)
	}
	return total
}

// contextLines is how many unchanged lines or elements are shown beside a change.
const contextLines = 2

// Groups divides a node's children into those to show and those to fold away.
// An object's folded members come last, in one group; its id and name are shown.
func (n Node) Groups() []Group {
	shown := nearChanges(len(n.Children), n.Kind != Object, func(i int) bool {
		child := n.Children[i]
		return child.Action != Unchanged || child.ForcesReplacement || n.Kind == Object && child.Kind == Scalar && (child.Key == "id" || child.Key == "name")
	})
	var groups []Group
	rest := Group{Folded: true}
	for i, child := range n.Children {
		switch last := len(groups) - 1; {
		case n.Kind == Object && !shown[i]:
			rest.Nodes = append(rest.Nodes, child)
		case last >= 0 && groups[last].Folded != shown[i]:
			groups[last].Nodes = append(groups[last].Nodes, child)
		default:
			groups = append(groups, Group{Folded: !shown[i], Nodes: []Node{child}})
		}
	}
	if len(rest.Nodes) > 0 {
		groups = append(groups, rest)
	}
	return groups
}

// nearChanges flags the changed items and, if they have an order, their neighbours.
func nearChanges(length int, ordered bool, changed func(int) bool) []bool {
	near, reach := make([]bool, length), 0
	if ordered {
		reach = contextLines
	}
	for i := range near {
		if changed(i) {
			for j := max(i-reach, 0); j <= min(i+reach, length-1); j++ {
				near[j] = true
			}
		}
	}
	return near
}
