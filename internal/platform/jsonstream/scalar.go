package jsonstream

// skipLiteral consumes true, false or null.
func (in *input) skipLiteral() error {
	word := "null"
	switch in.peek() {
	case 't':
		word = "true"
	case 'f':
		word = "false"
	}
	for i := range len(word) {
		if in.peek() != int(word[i]) {
			return in.unexpected("the rest of " + word)
		}
		in.pos++
	}
	return nil
}

func (in *input) skipNumber() error {
	in.accept("-")
	if !in.accept("0") && !in.skipDigits() {
		return in.unexpected("a digit")
	}
	if in.accept(".") && !in.skipDigits() {
		return in.unexpected("a digit after the decimal point")
	}
	if in.accept("e") || in.accept("E") {
		_ = in.accept("+") || in.accept("-")
		if !in.skipDigits() {
			return in.unexpected("a digit in the exponent")
		}
	}
	// A number has no closing mark, so a failed source may have cut it short.
	if in.peek() == endOfInput && !in.exhausted() {
		return in.err
	}
	return nil
}

// skipDigits reports whether there were any.
func (in *input) skipDigits() bool {
	start := in.offset()
	for c := in.peek(); '0' <= c && c <= '9'; c = in.peek() {
		in.pos++
	}
	return in.offset() > start
}
