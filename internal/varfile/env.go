package varfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// envParser reads what the dotenv libraries and the shells agree on.
type envParser struct {
	name string
	rest string // the text after the lines that were read
	line int    // the number of the last of those
	file File
}

func parseEnv(name, text string) (File, error) {
	p := &envParser{name: name, rest: text}
	for p.rest != "" {
		// Files that were joined have a byte order mark in the middle.
		line := strings.TrimLeftFunc(p.nextLine(), func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		if line == "" || line[0] == '#' {
			continue
		}
		if err := p.assignment(line); err != nil {
			return File{}, err
		}
	}
	return p.file, nil
}

func (p *envParser) nextLine() (line string) {
	line, p.rest, _ = strings.Cut(p.rest, "\n")
	p.line++
	return line
}

func (p *envParser) assignment(line string) (err error) {
	if words := strings.Fields(line); len(words) > 1 && words[0] == "export" && words[1][0] != '=' {
		line = strings.TrimLeftFunc(strings.TrimPrefix(line, "export"), unicode.IsSpace)
	}
	rest := strings.TrimLeftFunc(line, inKey)
	entry := Entry{Key: line[:len(line)-len(rest)], Line: p.line}
	rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
	switch {
	case entry.Key != "" && strings.HasPrefix(rest, "="):
		entry.Value, err = p.value(entry, rest[1:])
	case entry.Key != "" && strings.HasPrefix(rest, "<<"):
		entry.Value, err = p.heredoc(entry, strings.Trim(rest[2:], " \t'\""))
	default:
		err = fmt.Errorf("%s:%d: this is not NAME=VALUE: a name has letters, digits and underscores, a comment starts with #, and a value of several lines needs quotes", p.name, p.line)
	}
	if i := slices.IndexFunc(p.file.Entries, func(e Entry) bool { return e.Key == entry.Key }); i >= 0 {
		p.warn(entry, fmt.Sprintf("is also set on line %d; the later value is taken", p.file.Entries[i].Line))
		p.file.Entries = slices.Delete(p.file.Entries, i, i+1)
	}
	p.file.Entries = append(p.file.Entries, entry)
	return err
}

// inKey allows the dots, hyphens and colons of TF_TOKEN_ variables.
func inKey(r rune) bool {
	return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.:-", r))
}

var (
	closedQuotes = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'`)
	// shellSyntax is where a shell would end a value that has no quotes, and go on to something else.
	shellSyntax = regexp.MustCompile(`;|&&|\s[A-Za-z_]\w*=`)
)

func (p *envParser) value(entry Entry, text string) (string, error) {
	start := strings.TrimLeftFunc(text, unicode.IsSpace)
	if strings.HasPrefix(start, `"`) || strings.HasPrefix(start, "'") {
		return p.quoted(entry, start[0], start[1:])
	}
	// A # within a word is a part of it, as in a password or a URL.
	whole := text
	for _, comment := range []string{" #", "\t#"} {
		text, _, _ = strings.Cut(text, comment)
	}
	if text != whole && strings.ContainsAny(closedQuotes.ReplaceAllString(text, ""), `"'`) {
		p.warn(entry, "is cut at a # that seems to be within quotes: to keep the rest, quote the whole value")
	}
	text = strings.TrimSpace(text)
	if shellSyntax.MatchString(text) {
		p.warn(entry, "has a ;, a && or a second NAME=, which is kept in the value: put each variable on a line of its own, or quote the value")
	}
	if strings.IndexAny(text, "“”„‘’`") == 0 {
		p.warn(entry, `starts with a quote that is neither " nor ', which is kept in the value`)
	}
	p.warnOfExpansion(entry, text)
	return text, nil
}

// quoted reads up to the closing quote, on this line or a later one.
func (p *envParser) quoted(entry Entry, quote byte, line string) (string, error) {
	var raw strings.Builder
	end := closingQuote(line, quote)
	for ; end < 0; end = closingQuote(line, quote) {
		if p.rest == "" {
			return "", p.fault(entry, "has a quote that is never closed")
		}
		raw.WriteString(line + "\n")
		line = p.nextLine()
	}
	raw.WriteString(line[:end])
	if after := strings.TrimSpace(line[end+1:]); after != "" && after[0] != '#' {
		return "", p.fault(entry, fmt.Sprintf(`has text after its closing quote on line %d: close the quote where the value ends, and write one within double quotes as \"`, p.line))
	}
	if quote == '\'' {
		return raw.String(), nil
	}
	p.warnOfExpansion(entry, raw.String())
	return strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\r`, "\r", `\t`, "\t", `\$`, "$", "\\`", "`").Replace(raw.String()), nil
}

func closingQuote(line string, quote byte) int {
	for i := 0; i < len(line); i++ {
		if line[i] == quote {
			return i
		}
		if line[i] == '\\' && quote == '"' {
			i++
		}
	}
	return -1
}

// heredoc reads NAME<<MARKER, as GitHub Actions writes it.
func (p *envParser) heredoc(entry Entry, marker string) (string, error) {
	var lines []string
	for p.rest != "" && marker != "" {
		line := p.nextLine()
		if strings.TrimSpace(line) == marker {
			return strings.Join(lines, "\n"), nil
		}
		lines = append(lines, line)
	}
	return "", p.fault(entry, "opens a heredoc that no line closes")
}

func (p *envParser) warnOfExpansion(entry Entry, raw string) {
	raw = strings.ReplaceAll(raw, `\$`, "")
	if strings.HasPrefix(raw, "$") || strings.Contains(raw, "${") || strings.Contains(raw, "$(") {
		p.warn(entry, "has a $, which is kept as it is: nothing is expanded")
	}
}

func (p *envParser) warn(entry Entry, what string) {
	p.file.Warnings = append(p.file.Warnings, p.fault(entry, what).Error())
}

func (p *envParser) fault(entry Entry, what string) error {
	return fmt.Errorf("%s:%d: %s %s", p.name, entry.Line, entry.Key, what)
}
