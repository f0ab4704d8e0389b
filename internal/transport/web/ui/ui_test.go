package ui

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func TestTerminal(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[1m\x1b[32m+ a\x1b[0m b":        `<span class="c3 b">+ a</span> b`,
		"\x1b[1;91mx\x1b[22my\x1b[39mz":      `<span class="c2 b">x</span><span class="c2">y</span>z`,
		"\x1b[38;5;1mx\x1b[38;2;1;4;31;1my":  `x<span class="c0 b">y</span>`,
		"a\x1b[2K\r\x07b\x1b]0;title\x07c\n": "abc\n",
		"\x1b[4m<b>&\"\xff":                  "<span class=\"c0 u\">&lt;b&gt;&amp;&#34;\uFFFD</span>",
		"\x1b[38m\x1b[3;m\x1b[":              "[",
	} {
		var html strings.Builder
		if err := Terminal(output).Render(t.Context(), &html); err != nil || html.String() != want {
			t.Errorf("Terminal(%q) = %q, %v; want %q", output, &html, err, want)
		}
	}
}

func TestBoxesNeitherOverlapNorPrecedeWhatTheyNeed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		boxes := make([]Box, 1+random.IntN(40))
		for i := 1; i < len(boxes); i++ {
			boxes[i].Needs = random.Perm(i)[:random.IntN(min(i, 3)+1)]
		}
		d := layOut(boxes)
		for i, s := range d.boxes {
			if s.y < 0 || s.y+boxHeight > d.height || s.x()+boxWidth > d.width {
				t.Fatalf("box %d lies outside the drawing of %v", i, boxes)
			}
			for _, needed := range boxes[i].Needs {
				if d.boxes[needed].column >= s.column {
					t.Fatalf("box %d is not to the right of %d in %v", i, needed, boxes)
				}
			}
			for j, other := range d.boxes[:i] {
				if other.column == s.column && max(s.y-other.y, other.y-s.y) < boxHeight {
					t.Fatalf("boxes %d and %d overlap in %v", i, j, boxes)
				}
			}
		}
	}
}

func TestACycleIsDrawn(t *testing.T) {
	if d := layOut([]Box{{Needs: []int{1}}, {Needs: []int{2}}, {Needs: []int{0}}}); len(d.arrows) != 3 {
		t.Errorf("%d arrows, want 3", len(d.arrows))
	}
}

func TestDistance(t *testing.T) {
	now := time.Date(2030, 3, 10, 12, 0, 0, 0, time.UTC)
	for offset, want := range map[time.Duration]string{
		-59 * time.Second: "just now", -time.Minute: "1 minute ago", -47 * time.Hour: "1 day ago", 3 * time.Hour: "in 3 hours", -40 * 24 * time.Hour: "29 Jan 2030",
	} {
		if got := Distance(now.Add(offset), now); got != want {
			t.Errorf("Distance(%s) = %q, want %q", offset, got, want)
		}
	}
}

func TestALabelKeepsItsEnd(t *testing.T) {
	if got, want := (Box{Name: "private_subnet_route_table_association_b"}).label(), "private_…le_association_b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
