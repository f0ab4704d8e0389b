package ui

import (
	"context"
	"html"
	"io"
	"regexp"
	"strings"

	"github.com/a-h/templ"
)

// escape matches what a terminal would act on: a sequence with its parameters and
// final letter, a command string, or a lone control character.
var escape = regexp.MustCompile(`\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f]`)

// Plain returns a terminal's output without its colours.
func Plain(output string) string {
	if !strings.ContainsAny(output, "\x1b\r") {
		return output
	}
	return escape.ReplaceAllString(output, "")
}

// pen is how a terminal is writing.
type pen struct {
	// colour is 1 to 8 for ANSI's black to white, or 0.
	colour          byte
	bold, underline bool
}

func (p pen) with(parameters string) pen {
	codes := strings.Split(parameters, ";")
	for i := 0; i < len(codes); i++ {
		switch code := strings.TrimLeft(codes[i], "0"); {
		case code == "":
			p = pen{}
		case code == "1", code == "22":
			p.bold = code == "1"
		case code == "4", code == "24":
			p.underline = code == "4"
		case code == "39":
			p.colour = 0
		case code == "38", code == "48": // a colour beyond the sixteen, which is passed over
			if i += 2; i-1 < len(codes) && codes[i-1] == "2" {
				i += 2
			}
		case len(code) == 2 && (code[0] == '3' || code[0] == '9') && code[1] <= '7':
			p.colour = code[1] - '0' + 1
		}
	}
	return p
}

func (p pen) write(out *strings.Builder, text string) {
	if text = html.EscapeString(strings.ToValidUTF8(text, "\uFFFD")); p == (pen{}) || text == "" {
		out.WriteString(text)
		return
	}
	class := "c" + string('0'+rune(p.colour))
	if p.bold {
		class += " b"
	}
	if p.underline {
		class += " u"
	}
	out.WriteString(`<span class="` + class + `">` + text + `</span>`)
}

// Terminal shows a program's output in its colours.
func Terminal(output string) templ.Component {
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		var out strings.Builder
		var current pen
		at := 0
		for _, match := range escape.FindAllStringSubmatchIndex(output, -1) {
			current.write(&out, output[at:match[0]])
			if at = match[1]; match[4] >= 0 && output[match[4]] == 'm' {
				current = current.with(output[match[2]:match[3]])
			}
		}
		current.write(&out, output[at:])
		_, err := io.WriteString(w, out.String())
		return err
	})
}
