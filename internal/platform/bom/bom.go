// Package bom removes the byte order mark that editors and PowerShell put before
// UTF-8 on Windows. It cannot be seen, and most parsers refuse it.
package bom

import "strings"

const mark = "\uFEFF"

// Trim returns text without a leading mark.
func Trim[T string | []byte](text T) T {
	if len(text) >= len(mark) && string(text[:len(mark)]) == mark {
		return text[len(mark):]
	}
	return text
}

// TrimSpace removes all that comes along when a value is pasted: the mark, and the space around it.
func TrimSpace(text string) string { return strings.TrimSpace(Trim(text)) }
