package console

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// Table is rows of cells, which print in aligned columns.
type Table [][]string

// Add appends a row.
func (t *Table) Add(cells ...string) { *t = append(*t, cells) }

// Field appends a row of a label and its value, if there is one.
func (t *Table) Field(label, value string) {
	if value != "" {
		t.Add(label+":", value)
	}
}

// String keeps each row on one line, and marks an empty cell with a dash, so
// that columns can be counted.
func (t Table) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = oneLine.Replace(Clean(cell)); cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // a Builder cannot fail
	return strings.TrimSuffix(text.String(), "\n")
}

// Or returns a table that has a heading, or none if it has nothing else.
func (t Table) Or(none string) string {
	if len(t) <= 1 {
		return none
	}
	return t.String()
}

// Shorten cuts text to a width.
func Shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}

// Literal returns a value as it is, or in quotes if something in it would not show.
func Literal(value string) string {
	if value == "" || value != strings.TrimSpace(value) || strings.ContainsFunc(value, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(value)
	}
	return value
}

// Time returns a moment in the user's zone.
func Time(t time.Time) string { return t.Local().Format(time.DateTime) }
