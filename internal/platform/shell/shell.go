// Package shell writes words that a POSIX shell reads back as they are.
package shell

import "strings"

// Quote returns text as one word, in quotes only if it needs them.
func Quote(text string) string {
	if text != "" && !strings.ContainsAny(text, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
