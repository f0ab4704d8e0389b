package engine

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
)

// provisioned adds a piece of a provisioner's output to the text. The engine
// makes a line of each piece as it comes, even of half a secret, so the pieces
// are masked as one stream before their lines get the resource's name.
func (n *Narrator) provisioned(e event) {
	address := e.Hook.Resource.Address
	if n.provisioners[address] == nil {
		if n.provisioners == nil {
			n.provisioners = map[string]*provisioner{}
		}
		p := &provisioner{lines: labelled{dest: n.Text, label: n.paint(bold, fmt.Sprintf("%s (%s):", address, e.Hook.Provisioner))}}
		p.output = n.Masker.Writer(&p.lines)
		n.provisioners[address] = p
	}
	fmt.Fprintln(n.provisioners[address].output, e.Hook.Output)
}

// endProvisioner lets out what was held back of a resource's provisioner.
func (n *Narrator) endProvisioner(address string) {
	if p := n.provisioners[address]; p != nil {
		_ = p.output.Close() // lines never fails
		delete(n.provisioners, address)
	}
}

// Close adds what is still held back of provisioners that never ended.
func (n *Narrator) Close() {
	for _, address := range slices.Sorted(maps.Keys(n.provisioners)) {
		n.endProvisioner(address)
	}
}

// provisioner is one that is running. Its output leads to lines.
type provisioner struct {
	output io.WriteCloser
	lines  labelled
}

// labelled writes whole lines, each after a label.
type labelled struct {
	dest    io.Writer
	label   string
	partial []byte
}

func (l *labelled) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		if l.partial = append(l.partial, piece...); bytes.HasSuffix(piece, []byte("\n")) {
			fmt.Fprintf(l.dest, "%s %s", l.label, l.partial)
			l.partial = l.partial[:0]
		}
	}
	return len(p), nil
}
