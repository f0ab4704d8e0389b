package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Box is a node of a graph.
type Box struct {
	// Title is all of its name. The box shows Name, with Kind and Group above it.
	Title, Name, Kind, Group string
	Count                    int
	// Needs are the indexes of the boxes that it depends on.
	Needs []int
	// A box that has a status shows it by Tone and Icon, and says it in Kind.
	Tone Tone
	Icon Glyph
	URL  string
}

const (
	boxWidth, boxHeight = 220, 48
	columnGap, rowGap   = 64, 14
	margin              = 16
	// looseColumns is the width of the grid of boxes that have no arrows.
	looseColumns = 4
	// maxBends bounds the drawing. Past it, arrows go straight and may pass behind boxes.
	maxBends = 20_000
)

// slot is a place in a column: a box, or a gap through which an arrow passes.
type slot struct {
	box           bool
	column, y     int
	before, after []*slot
}

func (s *slot) x() int { return margin + s.column*(boxWidth+columnGap) }

func (s *slot) height() int {
	if s.box {
		return boxHeight
	}
	return 0
}

func (s *slot) middle() int { return s.y + s.height()/2 }

type arrow struct {
	from, to int
	way      []*slot
}

// drawing is a graph in columns, with each box to the right of all that it needs.
type drawing struct {
	boxes         []*slot
	arrows        []arrow
	width, height int
}

func layOut(boxes []Box) drawing {
	d := drawing{boxes: make([]*slot, len(boxes))}
	for i := range boxes {
		d.place(boxes, i)
	}
	var columns [][]*slot
	add := func(s *slot) {
		for len(columns) <= s.column {
			columns = append(columns, nil)
		}
		columns[s.column] = append(columns[s.column], s)
	}
	d.connect(boxes, add)
	var loose []*slot
	for _, s := range d.boxes {
		if len(s.before)+len(s.after) == 0 {
			loose = append(loose, s)
		} else {
			add(s)
		}
	}
	d.untangle(columns)
	top := max(d.height, margin)
	for i, s := range loose {
		s.column, s.y = i%looseColumns, top+i/looseColumns*(boxHeight+rowGap)
	}
	for _, s := range d.boxes {
		d.width, d.height = max(d.width, s.x()+boxWidth+margin), max(d.height, s.y+boxHeight+margin)
	}
	return d
}

// place gives a box its column. The slot exists before its needs are visited, so a cycle ends.
func (d *drawing) place(boxes []Box, i int) *slot {
	if d.boxes[i] == nil {
		d.boxes[i] = &slot{box: true}
		column := 0
		for _, needed := range boxes[i].Needs {
			column = max(column, d.place(boxes, needed).column+1)
		}
		d.boxes[i].column = column
	}
	return d.boxes[i]
}

// connect makes the arrows, and a gap for each in every column that it crosses.
func (d *drawing) connect(boxes []Box, addGap func(*slot)) {
	bends := 0
	for to, box := range boxes {
		for _, from := range box.Needs {
			way := []*slot{d.boxes[from]}
			for column := way[0].column + 1; column < d.boxes[to].column && bends < maxBends; column, bends = column+1, bends+1 {
				way = append(way, &slot{column: column})
				addGap(way[len(way)-1])
			}
			way = append(way, d.boxes[to])
			for i, next := range way[1:] {
				way[i].after, next.before = append(way[i].after, next), append(next.before, way[i])
			}
			d.arrows = append(d.arrows, arrow{from, to, way})
		}
	}
}

// untangle sweeps to and fro, moving each slot level with its neighbours.
func (d *drawing) untangle(columns [][]*slot) {
	for _, column := range columns {
		stack(column, func(*slot) int { return 0 })
	}
	for range 2 {
		for _, column := range slices.Backward(columns) {
			stack(column, func(s *slot) int { return level(s, s.after) })
		}
		for _, column := range columns {
			stack(column, func(s *slot) int { return level(s, s.before) })
		}
	}
	if len(columns) == 0 {
		return
	}
	all := slices.Concat(columns...)
	top := slices.MinFunc(all, func(a, b *slot) int { return cmp.Compare(a.y, b.y) }).y
	for _, s := range all {
		s.y += margin - top
		d.height = max(d.height, s.y+s.height()+2*margin)
	}
}

func level(s *slot, neighbours []*slot) int {
	if len(neighbours) == 0 {
		return s.middle()
	}
	sum := 0
	for _, neighbour := range neighbours {
		sum += neighbour.middle()
	}
	return sum / len(neighbours)
}

// stack puts a column's slots as near to the middles that they want as they fit.
func stack(column []*slot, wanted func(*slot) int) {
	middles := make(map[*slot]int, len(column))
	for _, s := range column {
		middles[s] = wanted(s)
	}
	slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(middles[a], middles[b]) })
	pushed := 0
	for i, s := range column {
		if s.y = middles[s] - s.height()/2; i > 0 {
			s.y = max(s.y, column[i-1].y+column[i-1].height()+rowGap)
		}
		pushed += s.middle() - middles[s]
	}
	for _, s := range column {
		s.y -= pushed / len(column)
	}
}

// path is the arrow's course, in SVG's terms.
func (a arrow) path() string {
	var path strings.Builder
	x, y := a.way[0].x()+boxWidth, a.way[0].middle()
	fmt.Fprintf(&path, "M%d %d", x, y)
	for _, s := range a.way[1:] {
		fmt.Fprintf(&path, "C%d %d %d %d %d %[4]d", x+columnGap/2, y, s.x()-columnGap/2, s.middle(), s.x()-4)
		if x, y = s.x()+boxWidth, s.middle(); !s.box {
			fmt.Fprintf(&path, "H%d", x)
		}
	}
	return path.String() + "m-3 -4l6 4l-6 4"
}
