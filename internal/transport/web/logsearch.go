package web

import (
	"strings"

	"github.com/headland-iac/headland/internal/platform/prose"
)

type match struct {
	line                 int
	offset               int64
	before, found, after string
}

type matches struct {
	first []match
	total int
}

func (l logView) search(wanted string) (m matches, err error) {
	wanted, number := foldASCII(wanted), 1
	err = l.eachLine(func(offset int64, line string) error {
		if at := strings.Index(foldASCII(line), wanted); at >= 0 {
			if m.total++; m.total <= maxMatches {
				end := at + len(wanted)
				before := strings.ToValidUTF8(line[max(at-200, 0):at], "")
				m.first = append(m.first, match{number, offset, strings.Clone(before), strings.Clone(line[at:end]), prose.Clip(strings.TrimRight(line[end:], "\n"), 200)})
			}
		}
		if strings.HasSuffix(line, "\n") {
			number++
		}
		return nil
	})
	return m, err
}

// foldASCII lowers the case without moving any byte.
func foldASCII(text string) string {
	folded := []byte(text)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] = b + 'a' - 'A'
		}
	}
	return string(folded)
}
