package mask

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Shorter patterns, in significant bytes, would match by chance too often.
const (
	minSecret = 4
	minLine   = 8
)

// base64Columns is where the base64 command wraps its output.
const base64Columns = 76

// patterns returns the significant bytes of each form of secret.
func patterns(secret string) []string {
	if len(significant(secret)) < minSecret {
		return nil
	}
	trimmed := strings.TrimSpace(secret)
	forms := slices.Concat([]string{secret}, quotedForms(trimmed), base64Forms(secret))
	if trimmed != secret {
		forms = append(forms, base64Forms(trimmed)...)
	}

	var found []string
	keep := func(forms []string, minimum int) {
		slices.Sort(forms)
		for _, form := range slices.Compact(forms) {
			if p := significant(form); len(p) >= minimum {
				found = append(found, p)
			}
		}
	}
	keep(forms, minSecret)
	keep(lines(secret), minLine)
	return found
}

// lines returns the lines of secret and of its wrapped base64. They count on
// their own, because local-exec puts its name before every line of output.
func lines(secret string) []string {
	var found []string
	for line := range strings.Lines(secret) {
		// These would mask the frame of every public certificate too.
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "-----BEGIN ") && !strings.HasPrefix(line, "-----END ") {
			found = append(found, line)
		}
	}
	if encoded := base64Core(base64.StdEncoding, secret, 0); len(encoded) > base64Columns {
		for line := range slices.Chunk([]byte(encoded), base64Columns) {
			found = append(found, string(line))
		}
	}
	return found
}

// base64Forms covers the three alignments that secret can have in longer text.
func base64Forms(secret string) []string {
	var forms []string
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		for shift := range 3 {
			// Where nothing follows the secret, its last characters are known too.
			last := base64Tail(enc, secret, shift)
			forms = append(forms, base64Core(enc, secret, shift), last, strings.TrimRight(last, "="))
		}
	}
	return forms
}

// base64Tail encodes secret after shift other bytes, less the characters that
// depend on those.
func base64Tail(enc *base64.Encoding, secret string, shift int) string {
	return enc.EncodeToString(append(make([]byte, shift), secret...))[(shift*8+5)/6:]
}

// base64Core also drops the characters that depend on what follows secret.
func base64Core(enc *base64.Encoding, secret string, shift int) string {
	return base64Tail(enc, secret, shift)[:(shift+len(secret))*8/6-(shift*8+5)/6]
}

func quotedForms(secret string) []string {
	jsonencode := quoteJSON(secret, func(r rune) bool { return strings.ContainsRune("<>&\u2028\u2029", r) })
	query := url.QueryEscape(secret)
	return []string{
		jsonencode,
		quoteJSON(secret, func(rune) bool { return false }),
		quoteJSON(secret, func(r rune) bool { return r > '~' }), // as Python does
		quoteGo(secret),
		quoteGo(jsonencode), // a JSON document in an error message
		quoteHCL(secret),
		query,
		strings.ReplaceAll(query, "+", "%20"),
	}
}

func quoteGo(s string) string {
	quoted := strconv.Quote(s)
	return quoted[1 : len(quoted)-1]
}

// quoteJSON escapes what it must, and the runes that optional selects.
func quoteJSON(s string, optional func(rune) bool) string {
	return quote(s, "\"\\\n\r\t\b\f", func(r rune) string {
		if r >= ' ' && !optional(r) {
			return ""
		}
		var escaped string
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	})
}

func quoteHCL(s string) string {
	s = strings.ReplaceAll(strings.ReplaceAll(s, "${", "$${"), "%{", "%%{")
	return quote(s, "\"\\\n\r\t", func(r rune) string {
		switch {
		case unicode.IsPrint(r):
			return ""
		case r > 0xffff:
			return fmt.Sprintf(`\U%08x`, r)
		default:
			return fmt.Sprintf(`\u%04x`, r)
		}
	})
}

// quote gives the runes in short their one-letter escapes, and other runes the
// escape that long returns, if any.
func quote(s, short string, long func(rune) string) string {
	var b strings.Builder
	for _, r := range s {
		if strings.ContainsRune(short, r) {
			b.WriteString(quoteGo(string(r)))
		} else if escaped := long(r); escaped != "" {
			b.WriteString(escaped)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}
