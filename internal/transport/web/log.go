package web

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/run"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/transport/web/ui"
)

const (
	// logWindow is how much of a log one request brings.
	logWindow = 96 << 10
	// maxFollowed is how much a page that follows a log holds, before it starts again from the end.
	maxFollowed = 4 * logWindow
	maxMatches  = 200
)

// logView is a phase's log, at its URL.
type logView struct {
	run.Log
	url string
}

// logPart is a stretch of a log. It starts and ends with a line, unless one is longer than a window.
type logPart struct {
	from, to int64
	text     string
}

func (v *visit) phase() (agentproto.Phase, error) {
	phase := agentproto.Phase(v.path("phase"))
	if phase != agentproto.Plan && phase != agentproto.Apply {
		return "", errs.New(errs.NotFound, "a run has a plan and an apply, and no %.40q", phase)
	}
	return phase, nil
}

func (v *visit) openLog(r *run.Run, phase agentproto.Phase) (logView, error) {
	log, err := v.Runs.Log(v.ctx, v.caller, r.ID, phase)
	return logView{log, v.runURL(r.Workspace, r.ID, "log", string(phase))}, err
}

// logInPath returns the log that the path names, and its run.
func (v *visit) logInPath() (r runView, log logView, err error) {
	phase, err := v.phase()
	if err != nil {
		return r, log, err
	}
	if r.Run, err = v.findOwnRun(); err != nil {
		return r, log, err
	}
	r.url = v.runURL(r.Workspace, r.ID)
	log, err = v.openLog(r.Run, phase)
	return r, log, err
}

// offset reads a place in the log from the query.
func (l logView) offset(v *visit, name string) (int64, bool) {
	offset, err := strconv.ParseInt(v.query.Get(name), 10, 64)
	return min(max(offset, 0), l.Size), err == nil
}

func (l logView) read(from, to int64) (logPart, error) {
	var text strings.Builder
	err := l.Copy(&text, from, to)
	return logPart{from, to, text.String()}, err
}

// after returns the part that starts at an offset. It holds back a last line that may yet grow.
func (l logView) after(from, length int64) (logPart, error) {
	part, err := l.read(from, min(from+length, l.Size))
	whole := strings.LastIndexByte(part.text, '\n') + 1
	if (part.to < l.Size || !l.Ended) && (whole > 0 || len(part.text) < logWindow) {
		part.to, part.text = from+int64(whole), part.text[:whole]
	}
	return part, err
}

// before returns the part that ends at an offset.
func (l logView) before(to int64) (logPart, error) {
	part, err := l.read(max(to-logWindow, 0), to)
	if broken := strings.IndexByte(part.text, '\n') + 1; part.from > 0 && broken < len(part.text) {
		part.from, part.text = part.from+int64(broken), part.text[broken:]
	}
	return part, err
}

// tail returns the last part.
func (l logView) tail() (logPart, error) {
	last, err := l.before(l.Size)
	if err != nil {
		return last, err
	}
	return l.after(last.from, logWindow)
}

func showLog(v *visit) error {
	phase, err := v.phase()
	if err != nil {
		return err
	}
	r, err := v.runView()
	if err != nil {
		return err
	}
	return v.showLog(r, phase)
}

// showLog shows a log's matches for a search, or its text: from or up to an offset, or else its end.
func (v *visit) showLog(r runView, phase agentproto.Phase) error {
	log, err := v.openLog(r.Run, phase)
	if err != nil {
		return err
	}
	if wanted := v.query.Get("q"); wanted != "" {
		found, err := log.search(wanted)
		if err != nil {
			return err
		}
		return v.show(logPage(v, r, log, logMatches(log, found)))
	}
	from, forward := log.offset(v, "at")
	to, backward := log.offset(v, "before")
	var part logPart
	switch {
	case forward:
		part, err = log.after(from, logWindow)
	case backward:
		part, err = log.before(to)
	default:
		part, err = log.tail()
	}
	if err != nil {
		return err
	}
	return v.show(logPage(v, r, log, logText(log, part, !forward && !backward)))
}

func showLogPart(v *visit) error {
	r, log, err := v.logInPath()
	if err != nil {
		return err
	}
	if to, backward := log.offset(v, "to"); backward {
		part, err := log.before(to)
		if err != nil {
			return err
		}
		return v.showPart(r, earlierLog(log, part))
	}
	from, _ := log.offset(v, "from")
	if start, following := log.offset(v, "start"); following {
		return v.followLog(log, start, from)
	}
	part, err := log.after(from, logWindow)
	if err != nil {
		return err
	}
	return v.showPart(r, laterLog(log, part))
}

// followLog brings all that is new to a page that holds the log from start to from.
// If that would be too much, the log's end takes the place of what the page has.
func (v *visit) followLog(log logView, start, from int64) error {
	if log.Size-start <= maxFollowed {
		part, err := log.after(from, maxFollowed)
		if err != nil {
			return err
		}
		return v.show(followedLog(log, part, start))
	}
	part, err := log.tail()
	if err != nil {
		return err
	}
	v.w.Header().Set("HX-Retarget", ".log")
	v.w.Header().Set("HX-Reswap", "innerHTML")
	return v.show(logTail(log, part))
}

// eachLine visits a log's lines without their colours. One that is longer than a window comes in pieces.
func (l logView) eachLine(visit func(offset int64, line string) error) error {
	content, w := io.Pipe()
	defer content.Close()
	go func() { w.CloseWithError(l.Copy(w, 0, l.Size)) }()
	lines := bufio.NewReaderSize(content, logWindow)
	for offset := int64(0); ; {
		line, readErr := lines.ReadSlice('\n')
		if err := visit(offset, ui.Plain(string(line))); err != nil {
			return err
		}
		switch offset += int64(len(line)); {
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull):
			return readErr
		}
	}
}

func downloadLog(v *visit) error {
	r, log, err := v.logInPath()
	if err != nil {
		return err
	}
	v.download(fmt.Sprintf("%s-%s.log", r.ID, v.path("phase")), "text/plain; charset=utf-8")
	out := bufio.NewWriterSize(v.w, logWindow)
	err = log.eachLine(func(_ int64, line string) error {
		_, err := out.WriteString(line)
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
