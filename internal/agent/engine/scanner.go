package engine

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
)

// maxScanned bounds what is held of one line, and of one diagnostic.
const maxScanned = 64 << 10

var (
	titleLine   = regexp.MustCompile(`^(Error|Warning): (.*)`)
	addressLine = regexp.MustCompile(`^  with (.+),$`)
	placeLine   = regexp.MustCompile(`^  on (.*?) line (\d+)(?:, in .*)?(?::| \(and .*\))?$`)
	codeLine    = regexp.MustCompile(`^ *(\d+):(?: (.*))?$`)
)

// Scanner picks the diagnostics out of an engine's text. They are in boxes or,
// with -no-color, run from their title to the next.
type Scanner struct {
	Found func(agentproto.Diagnostic)

	partial []byte
	// lines are those of the diagnostic that is open.
	lines []string
	size  int
	boxed bool
	// compact means that the list of -compact-warnings has begun.
	compact bool
}

// Write takes in text, which need not come in whole lines.
func (s *Scanner) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		s.partial = append(s.partial, piece[:min(len(piece), maxScanned-len(s.partial))]...)
		if bytes.HasSuffix(piece, []byte("\n")) {
			s.endLine()
		}
	}
	return len(p), nil
}

// Close reports a diagnostic that lasted to the end of the text.
func (s *Scanner) Close() {
	s.endLine()
	s.end()
}

func (s *Scanner) endLine() {
	line := strings.TrimRight(string(Plain(s.partial)), " \r\n")
	s.partial = s.partial[:0]
	switch {
	case line == "╷" || line == "╵":
		s.end()
		s.boxed, s.compact = line == "╷", false
	case s.boxed:
		s.add(strings.TrimPrefix(strings.TrimPrefix(line, "│"), " "))
	case titleLine.MatchString(line):
		s.end()
		s.add(line)
		s.compact = false
	case line == "Warnings:":
		s.end()
		s.compact = true
	case s.compact && strings.HasPrefix(line, "- "):
		s.end()
		s.add("Warning: " + line[2:])
		s.add("")
	case s.compact && line != "" && line[0] != ' ', strings.HasPrefix(line, "─"), strings.HasSuffix(line, "successfully initialized!"):
		s.end()
		s.compact = false
	case len(s.lines) > 0:
		s.add(line)
	}
}

func (s *Scanner) add(line string) {
	if s.size += len(line) + 1; s.size <= maxScanned || len(s.lines) == 0 {
		s.lines = append(s.lines, line)
	}
}

func (s *Scanner) end() {
	lines := s.lines
	if s.lines, s.size = nil, 0; len(lines) == 0 {
		return
	}
	title := titleLine.FindStringSubmatch(lines[0])
	if title == nil {
		return
	}
	d := agentproto.Diagnostic{Severity: agentproto.Severity(strings.ToLower(title[1])), Summary: title[2]}
	for lines = lines[1:]; len(lines) > 0 && lines[0] != ""; lines = lines[1:] {
		d.Summary += "\n" + lines[0]
	}
	if len(lines) > 0 {
		// A summary may have several paragraphs, which come before the source. They count as detail.
		source := max(1, slices.IndexFunc(lines, addressLine.MatchString))
		rest := readSource(&d, lines[source:])
		d.Detail = strings.Trim(strings.Join(slices.Concat(lines[:source], rest), "\n"), "\n")
	}
	s.Found(d)
}

// readSource takes in the paragraph that says where the fault is, if lines start
// with one, and returns the rest.
func readSource(d *agentproto.Diagnostic, lines []string) []string {
	var code, values []string
	for ; len(lines) > 0; lines = lines[1:] {
		line := lines[0]
		if match := addressLine.FindStringSubmatch(line); match != nil {
			d.Address = match[1]
		} else if match := placeLine.FindStringSubmatch(line); match != nil {
			d.File = match[1]
			d.Line, _ = strconv.Atoi(match[2])
		} else if match := codeLine.FindStringSubmatch(line); match != nil && d.File != "" {
			if code = append(code, match[2]); len(code) == 1 {
				d.SnippetLine, _ = strconv.Atoi(match[1])
			}
		} else if value, isValue := strings.CutPrefix(line, "    │ "); isValue {
			values = append(values, value)
		} else if !strings.HasPrefix(line, "    ├") && line != "  (source code not available)" {
			break
		}
	}
	d.Snippet, d.Values = strings.Join(code, "\n"), strings.Join(values, "\n")
	return lines
}
