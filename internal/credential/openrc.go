package credential

import (
	"maps"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/lazyre"
)

var (
	openrcLine = lazyre.New(`(?m)^\s*(?:(?:export|declare\s+-x)\s+)?OS_\w+\s*=`)
	assignment = lazyre.New(`^([A-Za-z_]\w*)=`)
	// reference is $NAME, ${NAME} or ${NAME:-PLAIN}.
	reference = lazyre.New(`^\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(?:(:?[-=])"?([^{}$"'\x60\\]*)"?)?\})`)
	// loginSetting matches the variables that a login is made of, but for its secret.
	loginSetting = lazyre.New(`^OS_(AUTH_(URL|TYPE)|USER|PROJECT|TENANT|DOMAIN|DEFAULT_DOMAIN|REGION|INTERFACE|ENDPOINT_TYPE|CACERT|CERT|KEY|INSECURE|SYSTEM_SCOPE|TRUST_ID|APPLICATION_CREDENTIAL_(ID|NAME))`)
)

// word is one of a command, as a shell would pass it on.
type word struct {
	text string
	line int
	// unknown means that only running the script would tell the text.
	unknown bool
}

// script reads as much of the shell's language as openrc files use to set
// variables: quotes, references and export. It passes over all other commands.
type script struct {
	rest      string
	line      int
	variables map[string]word
	// depth counts the conditions, loops and functions around the current command.
	depth int
}

func readOpenRC(text string) (cloudSettings, error) {
	s := &script{rest: text, line: 1, variables: map[string]word{}}
	for conditional := false; s.rest != ""; {
		words, err := s.command()
		if err != nil {
			return nil, err
		}
		if err := s.apply(words, conditional); err != nil {
			return nil, err
		}
		conditional = s.separator()
	}
	settings := cloudSettings{}
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		value := s.variables[name]
		if value.unknown && loginSetting.MatchString(name) {
			return nil, invalid("line %d: %s depends on a command, a condition or a variable from elsewhere, and the file is not run: write its value there", value.line, name)
		}
		if key, ok := strings.CutPrefix(name, "OS_"); ok && !value.unknown {
			settings[strings.ToLower(key)] = value.text
		}
	}
	return settings, nil
}

func (s *script) apply(words []word, conditional bool) error {
	for len(words) > 0 {
		first := words[0]
		switch first.text {
		case "if", "for", "while", "until", "case", "{":
			s.depth++
		case "fi", "done", "esac", "}":
			s.depth = max(s.depth-1, 0)
		case "then", "else", "do", "export", "declare", "-x", "function":
		case "unset", "read":
			s.forget(words[1:], first.text == "read", conditional || s.depth > 0)
			return nil
		default:
			if !strings.HasSuffix(first.text, "()") {
				return s.assign(words, conditional || s.depth > 0)
			}
		}
		words = words[1:]
	}
	return nil
}

// forget passes over a conditional unset, with which Horizon drops what is empty anyway.
func (s *script) forget(names []word, asked, conditional bool) {
	for _, name := range names {
		if asked {
			s.variables[name.text] = word{line: name.line, unknown: true}
		} else if !conditional {
			delete(s.variables, name.text)
		}
	}
}

func (s *script) assign(words []word, conditional bool) error {
	ours := strings.HasPrefix(words[0].text, "OS_")
	for i, w := range words {
		match := assignment.FindStringSubmatch(w.text)
		_, exported := s.variables[w.text]
		switch {
		case match != nil:
			w.text, w.unknown = w.text[len(match[0]):], w.unknown || conditional
			if ours && strings.IndexAny(w.text, "“”„‘’") == 0 {
				return invalid(`line %d: %s has typographic quotes: change them to " or '`, w.line, match[1])
			}
			s.variables[match[1]] = w
		case ours && !exported && (i > 0 && !strings.HasPrefix(w.text, "OS_")):
			return invalid("line %d has a space that ends a value: write NAME='VALUE', with none around the =", w.line)
		case !ours:
			return nil
		}
	}
	return nil
}

const separators = "\n;&|"

// separator skips what ends a command, and reports whether the next one depends on it.
func (s *script) separator() (conditional bool) {
	rest := strings.TrimLeft(s.rest, separators)
	return strings.ContainsAny(s.take(len(s.rest)-len(rest)), "&|")
}

func (s *script) take(n int) string {
	n = min(n, len(s.rest))
	taken := s.rest[:n]
	s.rest, s.line = s.rest[n:], s.line+strings.Count(taken, "\n")
	return taken
}

func (s *script) command() (words []word, _ error) {
	for {
		s.rest = strings.TrimLeft(s.rest, " \t\u00A0")
		switch {
		case s.rest == "" || strings.ContainsAny(s.rest[:1], separators):
			return words, nil
		case s.rest[0] == '#':
			comment, _, _ := strings.Cut(s.rest, "\n")
			s.take(len(comment))
		case strings.HasPrefix(s.rest, "\\\n"):
			s.take(2)
		default:
			w, err := s.word()
			if err != nil {
				return nil, err
			}
			words = append(words, w)
		}
	}
}

func (s *script) word() (word, error) {
	w, quoted := word{line: s.line}, false
	var text strings.Builder
	for s.rest != "" && (quoted || !strings.ContainsAny(s.rest[:1], " \t"+separators) && !strings.HasPrefix(s.rest, "\u00A0")) {
		switch c := s.rest[0]; {
		case c == '"':
			s.take(1)
			quoted = !quoted
		case c == '\'' && !quoted, c == '`':
			end := strings.IndexByte(s.rest[1:], c)
			if end < 0 {
				return w, unclosed(w.line)
			}
			text.WriteString(s.take(end + 2)[1 : end+1])
			w.unknown = w.unknown || c == '`'
		case c == '\\' && (!quoted || strings.IndexAny(s.rest[1:], "$`\"\\\n") == 0):
			text.WriteString(strings.TrimSuffix(s.take(2)[1:], "\n"))
		case c == '$':
			value := s.expand()
			text.WriteString(value.text)
			w.unknown = w.unknown || value.unknown
		default:
			text.WriteString(s.take(1))
		}
		if text.Len() > maxValue {
			return w, invalid("line %d has a value longer than the limit of %d KB", w.line, maxValue>>10)
		}
	}
	if quoted {
		return w, unclosed(w.line)
	}
	// Such a sign, right after a value, was most likely meant as a part of it.
	w.unknown = w.unknown || gluedSign.MatchString(s.rest)
	w.text = text.String()
	return w, nil
}

var gluedSign = lazyre.New(`^[&|][^&|]`)

// maxValue stops values that refer to each other from doubling with every line.
const maxValue = 16 << 10

func unclosed(line int) error { return invalid("line %d has a quote that is never closed", line) }

// expand reads what starts with a dollar sign.
func (s *script) expand() word {
	if match := reference.FindStringSubmatch(s.rest); match != nil {
		s.take(len(match[0]))
		value, set := s.variables[match[1]+match[2]]
		if match[3] != "" && (!set || value.text == "" && !value.unknown) {
			return word{text: match[4]}
		}
		if !set && match[1]+match[2] == "HOME" {
			return word{text: "~"} // which a ReadFile understands
		}
		return word{text: value.text, unknown: value.unknown || !set}
	}
	s.take(1)
	if s.rest == "" || strings.ContainsAny(s.rest[:1], "\" \t\n%^&+=,./:") {
		return word{text: "$"}
	}
	for depth := 0; s.rest != "" && (depth > 0 || s.rest[0] == '(' || s.rest[0] == '{'); {
		if c := s.take(1); c == "(" || c == "{" {
			depth++
		} else if c == ")" || c == "}" {
			depth--
		}
	}
	return word{unknown: true}
}
