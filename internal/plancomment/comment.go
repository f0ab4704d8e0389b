// Package plancomment writes the Markdown of a merge request's comment, in the
// dialect that GitHub, GitLab and Gitea share.
//
// Whatever a user or an engine wrote goes into code spans and blocks, where it
// can be neither markup, a mention nor one of GitLab's quick actions.
package plancomment

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxDestructive = 50
	// minDiff is the least room in which a diff is worth starting.
	minDiff = 300
)

// Comment is everything that a request is told. Its own strings are Markdown, in
// which foreign text has gone through Code.
type Comment struct {
	// Marker is how the comment is found again. It must be fit for an HTML comment.
	Marker, Heading string
	Notices         []string
	Rows            []Row
	Footer          string
}

// Row is one workspace.
type Row struct {
	Workspace, URL string
	// Status is Markdown.
	Status string
	// Plan is nil if there is none.
	Plan *Excerpt
	// Remarks are lines of foreign text that a reader must not miss.
	Remarks []string
}

func (r Row) destroys() bool { return r.Plan != nil && len(r.Plan.Destructive) > 0 }

// Begins reports whether a text is the comment that has a marker.
func Begins(text, marker string) bool { return strings.HasPrefix(text, "<!-- "+marker+" -->") }

// Markdown returns the comment in at most limit bytes, which must leave room for
// its heading, notices and footer. Diffs are cut first, and the table last.
func (c Comment) Markdown(limit int) string {
	rows := slices.Clone(c.Rows)
	slices.SortStableFunc(rows, func(a, b Row) int { return rank(a) - rank(b) })
	head := fmt.Sprintf("<!-- %s -->\n### %s\n\n", c.Marker, c.Heading)
	for _, notice := range c.Notices {
		head += "> " + notice + "\n\n"
	}
	room := limit - len(head) - len(c.Footer)
	take := func(text string) string { room -= len(text); return text }
	warning := take(destruction(rows, room/4))
	table := take(tabulate(rows, room*2/3))
	remarks := take(remark(rows, room/2))
	return head + warning + table + remarks + fold(rows, room) + c.Footer
}

func rank(r Row) int {
	switch {
	case r.destroys():
		return 0
	case len(r.Remarks) > 0:
		return 1
	case r.Plan == nil || r.Plan.Diff != "":
		return 2
	default:
		return 3
	}
}

func destruction(rows []Row, room int) string {
	var lines []string
	total := 0
	for _, r := range rows {
		if r.destroys() {
			total += r.Plan.Destroy + r.Plan.Replace
			for _, line := range r.Plan.Destructive {
				lines = append(lines, fmt.Sprintf("- %s: %s\n", Code(r.Workspace), Code(line)))
			}
		}
	}
	if total == 0 {
		return ""
	}
	title := fmt.Sprintf("**⚠️ Destroyed or replaced: %d**\n\n", total)
	return title + fit(lines[:min(len(lines), maxDestructive)], total, room-len(title), "- and %d more\n") + "\n"
}

func tabulate(rows []Row, room int) string {
	if len(rows) == 0 {
		return ""
	}
	const header = "| Workspace | Status | Destroy | Replace | Change | Add |\n|---|---|--:|--:|--:|--:|\n"
	lines := make([]string, len(rows))
	for i, r := range rows {
		counts := " | | | |"
		if p := r.Plan; p != nil {
			counts = fmt.Sprintf(" %s | %s | %d | %d |", stress(p.Destroy), stress(p.Replace), p.Change, p.Add)
		}
		lines[i] = fmt.Sprintf("| [%s](%s) | %s |%s\n", Code(r.Workspace), r.URL, r.Status, counts)
	}
	return header + fit(lines, len(lines), room-len(header), "| and %d more | | | | | |\n") + "\n"
}

func stress(count int) string {
	if count == 0 {
		return "0"
	}
	return fmt.Sprintf("**%d**", count)
}

func remark(rows []Row, room int) string {
	var parts []string
	for _, r := range rows {
		if len(r.Remarks) > 0 {
			parts = append(parts, fmt.Sprintf("%s:\n\n%s\n", Code(r.Workspace), block("text", indent(r.Remarks))))
		}
	}
	return fit(parts, len(parts), room, "%d more have messages, which their links show.\n\n")
}

// fit joins as many parts as there is room for, and then says how many of total are left out.
func fit(parts []string, total, room int, more string) string {
	var text strings.Builder
	room -= len(more) + len(fmt.Sprint(total))
	for _, part := range parts {
		if text.Len()+len(part) > room {
			break
		}
		text.WriteString(part)
		total--
	}
	if total > 0 {
		fmt.Fprintf(&text, more, total)
	}
	return text.String()
}

// fold gives each diff an equal share of the room, and what a short one leaves to the longer.
func fold(rows []Row, room int) string {
	const more = "%d more plans do not fit here: see their links.\n\n"
	rows = slices.DeleteFunc(slices.Clone(rows), func(r Row) bool { return r.Plan == nil || r.Plan.Diff == "" })
	total, frame := len(rows), 0
	for _, r := range rows {
		frame = max(frame, len(r.folded(0)))
	}
	left := room - len(more) - len(fmt.Sprint(total))
	rows = rows[:max(0, min(total, left/(frame+minDiff)))]
	bySize := make([]int, len(rows))
	for i := range bySize {
		bySize[i] = i
	}
	slices.SortFunc(bySize, func(a, b int) int { return len(rows[a].Plan.Diff) - len(rows[b].Plan.Diff) })
	parts := make([]string, len(rows))
	for done, i := range bySize {
		parts[i] = rows[i].folded(left/(len(rows)-done) - frame)
		left -= len(parts[i])
	}
	return fit(parts, total, room, more)
}

// folded shows up to room bytes of the row's diff.
func (r Row) folded(room int) string {
	diff, link := clipLines(r.Plan.Diff, room), "Open the plan"
	if r.Plan.Clipped || len(diff) < len(r.Plan.Diff) {
		link = "This is only a part: open the whole plan"
	}
	// The fence suits the whole diff, so that the frame's size does not depend on the cut.
	fence := fenceFor(r.Plan.Diff, 3)
	return fmt.Sprintf("<details><summary><code>%s</code>: %s</summary>\n\n%sdiff\n%s%s\n\n[%s](%s)\n\n</details>\n\n",
		escapeHTML(r.Workspace), r.Plan.Summary(), fence, diff, fence, link, r.URL)
}
