package planjson

import (
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/headland-iac/headland/internal/valuediff"
)

const (
	// maxSearched bounds the changes that are searched by more than their addresses, in bytes of the plan.
	maxSearched = 16 << 20
	// entrySize is roughly what an entry takes besides its texts.
	entrySize = 150
)

// wordIndex holds, in lower case, the names and values that the resources' diffs
// show. It is made of those and not of the plan, so a search finds no secret.
type wordIndex struct {
	mu    sync.Mutex
	texts map[int]string
}

// Searchable counts the resources, from the first, whose attributes Search looks at.
func (o *Outline) Searchable() int {
	count, _ := o.searchable()
	return count
}

func (o *Outline) searchable() (count int, bytes int64) {
	for _, e := range o.Resources {
		if bytes+e.length > maxSearched {
			break
		}
		count, bytes = count+1, bytes+e.length
	}
	return count, bytes
}

// Size estimates the memory that an outline takes, once it has been searched.
func (o *Outline) Size() int64 {
	_, size := o.searchable()
	for _, e := range slices.Concat(o.Resources, o.Drift, o.Outputs) {
		size += int64(entrySize + len(e.Address) + len(e.Module) + len(e.MovedFrom))
	}
	return size + int64(o.secrets.Size())
}

// Search returns the resources that have a text in their address, or in a name or a
// value that their diff shows. Only the first search opens the plan.
func (o *Outline) Search(text string, open func() (io.ReadCloser, error)) ([]Entry, error) {
	if text = strings.ToLower(text); text == "" {
		return slices.Clone(o.Resources), nil
	}
	words, err := o.words(open)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(o.Resources), func(e Entry) bool {
		return !strings.Contains(strings.ToLower(e.Address+" "+e.MovedFrom), text) && !strings.Contains(words[e.Index], text)
	}), nil
}

func (o *Outline) words(open func() (io.ReadCloser, error)) (map[int]string, error) {
	o.index.mu.Lock()
	defer o.index.mu.Unlock()
	if o.index.texts != nil {
		return o.index.texts, nil
	}
	plan, err := open()
	if err != nil {
		return nil, err
	}
	defer plan.Close()
	texts := map[int]string{}
	err = o.eachDiff(plan, o.Resources[:o.Searchable()], func(e Entry, diff valuediff.Node) {
		var text strings.Builder
		writeWords(&text, diff)
		texts[e.Index] = strings.ToLower(text.String())
	})
	if err == nil {
		o.index.texts = texts
	}
	return texts, err
}

func writeWords(text *strings.Builder, n valuediff.Node) {
	for _, word := range []string{n.Key, n.Before, n.After, n.Text} {
		if word != "" {
			text.WriteString(word + "\n")
		}
	}
	for _, child := range n.Children {
		writeWords(text, child)
	}
}
