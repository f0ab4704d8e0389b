package forge

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxField is the size of the columns that forges keep a status's parts in.
const maxField = 255

// shorten makes one line of at most limit characters. Those beyond the basic
// plane go too, since GitHub refuses them in a status.
func shorten(text string, limit int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || r > 0xFFFF })
	line := []rune(strings.Join(words, " "))
	if len(line) <= limit {
		return string(line)
	}
	return string(line[:limit-1]) + "…"
}

// fit returns a status that a forge will take. Contexts that differ still do afterwards.
func (s Status) fit(maxDescription int) Status {
	s.Description = shorten(s.Description, maxDescription)
	if utf8.RuneCountInString(s.Context) > maxField {
		digest := sha256.Sum256([]byte(s.Context))
		s.Context = fmt.Sprintf("%s%x", shorten(s.Context, maxField-8), digest[:4])
	}
	return s
}

// link keeps a forge's address for people only if it leads to a web page.
func link(address string) string {
	if strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://") {
		return address
	}
	return ""
}
