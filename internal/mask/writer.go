package mask

import (
	"bytes"
	"io"
	"slices"
)

const (
	// minHold is the shortest partial match that is held past the end of a line.
	// Many lines end in the first few bytes of some pattern, and the next line
	// may be minutes away.
	minHold = 6

	// A partial match can be drawn out by any amount of noise. It is held up to
	// baseHold bytes, plus holdPerByte for each byte of the longest pattern.
	baseHold    = 64 << 10
	holdPerByte = 16

	chunkSize = 32 << 10
)

// span is a range of the stream to mask.
type span struct{ start, end int64 }

// writer masks one stream. All positions count from the start of the stream.
type writer struct {
	*automaton
	dest io.Writer
	err  error

	held    bytes.Buffer // the stream from sent on
	sent    int64
	scanned int64
	lineEnd int64 // the last end of a line that need not be held

	state   int32
	trail   []int64 // positions of the latest significant bytes
	spans   []span  // found and not yet sent; in order and apart
	masking bool    // the last thing sent was the replacement
	out     []byte
}

func (w *writer) Write(p []byte) (int, error) {
	written := 0
	for chunk := range slices.Chunk(p, chunkSize) {
		if w.err != nil {
			break
		}
		w.held.Write(chunk)
		w.scan(false)
		written += len(chunk)
		if written == len(p) {
			w.send(max(w.settled(), w.lineEnd))
		} else {
			w.send(w.settled())
		}
	}
	return written, w.err
}

func (w *writer) Close() error {
	if w.err == nil {
		w.scan(true)
		w.send(w.scanned)
	}
	return w.err
}

// scan runs new bytes through the automaton. Unless they are the last, it stops
// before noise that is incomplete.
func (w *writer) scan(last bool) {
	b := w.held.Bytes()[w.scanned-w.sent:]
	s, trail, base := w.state, w.trail, w.scanned
	i := 0
	for i < len(b) {
		c := b[i]
		if mayBeNoise(c) {
			n := noiseLen(b[i:])
			if n == undecided && !last {
				break
			}
			if n > 0 {
				if i += n; c == '\n' && w.states[s].open < minHold {
					w.lineEnd = base + int64(i)
				}
				continue
			}
		}
		if int(s) < len(w.dense) {
			s = w.dense[s][c] // step, which is too large to be inlined
		} else {
			s = w.step(s, c)
		}
		trail = append(trail, base+int64(i))
		i++
		if n := int(w.states[s].match); n > 0 {
			w.mark(span{trail[len(trail)-n], base + int64(i)})
		}
	}
	// Only an open match can reach back. Waiting until half of the trail is
	// spare keeps the copying linear.
	if open := int(w.states[s].open); len(trail) > 2*open {
		trail = append(trail[:0], trail[len(trail)-open:]...)
	}
	w.state, w.trail, w.scanned = s, trail, base+int64(i)
}

// mark records a match, absorbing the spans that it overlaps or touches.
func (w *writer) mark(m span) {
	m.start = max(m.start, w.sent)
	for n := len(w.spans); n > 0 && w.spans[n-1].end >= m.start; n-- {
		m.start = min(m.start, w.spans[n-1].start)
		w.spans = w.spans[:n-1]
	}
	w.spans = append(w.spans, m)
}

// settled returns the position before which no further match is waited for.
func (w *writer) settled() int64 {
	open := int(w.states[w.state].open)
	if open == 0 {
		return w.scanned
	}
	return max(w.trail[len(w.trail)-open], w.scanned-int64(baseHold+holdPerByte*w.longest))
}

// send passes on the stream up to end, or to the end of a span that crosses it.
func (w *writer) send(end int64) {
	w.out = w.out[:0]
	for len(w.spans) > 0 && w.spans[0].start < end {
		m := w.spans[0]
		w.spans = w.spans[1:]
		w.copyTo(m.start)
		if !w.masking {
			w.out = append(w.out, replacement...)
		}
		w.held.Next(int(m.end - w.sent))
		w.sent, w.masking = m.end, true
	}
	w.copyTo(end)
	if len(w.out) > 0 {
		_, w.err = w.dest.Write(w.out)
	}
}

func (w *writer) copyTo(end int64) {
	if end > w.sent {
		w.out = append(w.out, w.held.Next(int(end-w.sent))...)
		w.sent, w.masking = end, false
	}
}
