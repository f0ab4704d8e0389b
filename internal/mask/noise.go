package mask

const (
	escape    = 0x1b
	bar       = "│" // starts each line of an engine's diagnostic
	maxEscape = 64
)

// undecided is the length of noise that only further bytes can settle.
const undecided = -1

// mayBeNoise is a quick test of a first byte, to spare most calls of noiseLen.
func mayBeNoise(c byte) bool { return c <= ' ' || c == bar[0] }

// noiseLen returns the length of the white space, ANSI escape or bar that b
// starts with, 0 if its first byte is significant, or undecided.
func noiseLen(b []byte) int {
	switch b[0] {
	case ' ', '\t', '\n', '\v', '\f', '\r':
		return 1
	case escape:
		return escapeLen(b)
	case bar[0]:
		if n := min(len(b), len(bar)); string(b[:n]) != bar[:n] {
			return 0
		}
		if len(b) < len(bar) {
			return undecided
		}
		return len(bar)
	}
	return 0
}

// escapeLen measures a control sequence: ESC, "[", parameters and a final byte.
func escapeLen(b []byte) int {
	if len(b) > 1 && b[1] != '[' {
		return 0
	}
	for i := 2; i < len(b); i++ {
		switch c := b[i]; {
		case c < '0' || c > '~' || i == maxEscape:
			return 0
		case c >= '@':
			return i + 1
		}
	}
	return undecided
}

// significant returns s without its noise.
func significant(s string) string {
	b := []byte(s)
	kept := b[:0]
	for len(b) > 0 {
		n := noiseLen(b)
		if n <= 0 {
			kept, n = append(kept, b[0]), 1
		}
		b = b[n:]
	}
	return string(kept)
}
