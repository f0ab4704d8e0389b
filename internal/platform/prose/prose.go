// Package prose words and shortens text for people to read.
package prose

import "fmt"

// Count returns a number of things, such as "1 resource" or "2 resources".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Clip keeps a number of a text's characters, and adds an ellipsis if there were more.
func Clip(text string, length int) string {
	if clipped := fmt.Sprintf("%.*s", length, text); len(clipped) < len(text) {
		return clipped + "…"
	}
	return text
}
