package ui

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Sentence gives an error's message a capital and a full stop.
func Sentence(message string) string {
	first, size := utf8.DecodeRuneInString(message)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(message[size:], ".") + "."
}

// Number groups digits in threes.
func Number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Count is a number of things whose plural ends in s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Number(n) + " " + noun + "s"
}

// Distance says roughly how far t lies from now.
func Distance(t, now time.Time) string {
	const day = 24 * time.Hour
	var span string
	switch d := now.Sub(t).Abs(); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		span = Count(int(d/time.Minute), "minute")
	case d < day:
		span = Count(int(d/time.Hour), "hour")
	case d < 30*day:
		span = Count(int(d/day), "day")
	default:
		return t.Format("2 Jan 2006")
	}
	if t.After(now) {
		return "in " + span
	}
	return span + " ago"
}

// clipMiddle is prose.Clip for a name, whose end is what tells it from its siblings.
func clipMiddle(name string, length int) string {
	letters := []rune(name)
	if len(letters) <= length {
		return name
	}
	head := length / 3
	return string(letters[:head]) + "…" + string(letters[len(letters)-(length-head-1):])
}
