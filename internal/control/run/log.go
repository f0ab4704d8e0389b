package run

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/events"
)

// A log is served between these two bytes, which count in its offsets.
const (
	logStart = 0x02
	logEnd   = 0x03
)

// chunk is a stretch of a log. Once written, a log's bytes never change.
type chunk struct {
	RunID string           `db:"run_id"`
	Phase agentproto.Phase `db:"phase"`
	End   int64            `db:"end_offset"`
	Size  int64            `db:"size"`
	// A chunk has either a blob of a job's output, or a note of the server's.
	Blob blob.Key `db:"content_blob"`
	Note string   `db:"note"`
}

var chunks = db.NewTable[chunk]("log_chunks", `run_id phase end_offset size content_blob note`)

// unframed blanks the bytes that a client would take for the ends of the log.
var unframed = strings.NewReplacer(string(rune(logStart)), " ", string(rune(logEnd)), " ")

func logLength(ctx context.Context, r db.Reader, runID string, phase agentproto.Phase) (int64, error) {
	return db.Get[int64](ctx, r, `SELECT coalesce(max(end_offset), 0) FROM log_chunks WHERE run_id = $1 AND phase = $2`, runID, phase)
}

func appendChunk(ctx context.Context, tx *db.Tx, c chunk) error {
	length, err := logLength(ctx, tx, c.RunID, c.Phase)
	if err != nil {
		return err
	}
	if c.Blob == "" {
		// The CLIs drop the first three lines of an apply's log.
		if length == 0 && c.Phase == agentproto.Apply {
			c.Note = "\n\n" + c.Note
		}
		c.Note = "\n" + unframed.Replace(c.Note) + "\n"
		c.Size = int64(len(c.Note))
	}
	c.End = length + c.Size
	tx.Announce(events.Topic(c.RunID))
	return chunks.Insert(ctx, tx, &c)
}

// note adds a line of the server's own to the log of the run's present phase.
func (c *change) note(ctx context.Context, r *Run, text string) error {
	return appendChunk(ctx, c.tx, chunk{RunID: r.ID, Phase: r.phase(), Note: text})
}

// AppendLog takes in a stretch of a job's output, which starts at offset. What
// the server already has, or has no use for, is acknowledged and dropped.
func (s *Service) AppendLog(ctx context.Context, token string, offset int64, data []byte) error {
	j, err := s.jobOf(ctx, token)
	if err != nil {
		return err
	}
	from, end, limit := j.LogReceived, offset+int64(len(data)), int64(s.config.MaxLog)
	switch {
	case !j.logs() || from > limit || end <= from:
		return nil
	case offset > from:
		return errs.New(errs.Conflict, "the log has %d bytes, so none can be added at %d", from, offset)
	}
	fresh := unframed.Replace(string(data[from-offset : min(end, limit)-offset]))
	key, err := s.Blobs.Put(ctx, j.WorkspaceID, strings.NewReader(fresh))
	if err != nil {
		return err
	}
	var overtaken bool
	err = s.touchJob(ctx, j, func(tx *db.Tx, j *job) error {
		if overtaken = j.LogReceived != from || !j.logs(); overtaken {
			return nil
		}
		j.LogReceived = end
		if fresh != "" {
			if err := appendChunk(ctx, tx, chunk{RunID: j.RunID, Phase: j.Phase, Size: int64(len(fresh)), Blob: key}); err != nil {
				return err
			}
		}
		if end <= limit {
			return nil
		}
		return appendChunk(ctx, tx, chunk{RunID: j.RunID, Phase: j.Phase, Note: fmt.Sprintf(
			"[The log was cut here, at the limit of %s. The %s goes on.]", s.config.MaxLog, j.Phase)})
	})
	if overtaken {
		s.Blobs.Abandon(ctx, key)
		return s.AppendLog(ctx, token, offset, data)
	}
	return err
}

// logs reports whether the job's output belongs in the log. That of a fenced
// plan does not, as another attempt may be writing there.
func (j *job) logs() bool {
	return j.Status == jobRunning || j.Status == jobFenced && j.Phase == agentproto.Apply && j.ReportedAt == 0
}

// LogRange is a part of a log. A Limit of zero means all that there is so far.
type LogRange struct {
	Offset, Limit int64
}

// ReadLog writes a part of a phase's log to w. Whoever holds the log's signed
// URL may call it. A read with a limit waits a while for something to return,
// which spares the CLI its own sleeps.
func (s *Service) ReadLog(ctx context.Context, runID string, phase agentproto.Phase, want LogRange, w io.Writer) error {
	var length int64
	var ended bool
	err := s.DB.Events.Await(ctx, events.Topic(runID), events.Hold, func() (done bool, err error) {
		length, ended, err = s.logExtent(ctx, runID, phase)
		// A CLI gives up at the first read that fails, but not at an empty one.
		if _, outage := errors.AsType[*errs.Outage](err); outage && want.Limit > 0 {
			return false, nil
		}
		return ended || want.Limit == 0 || length > max(want.Offset-1, 0), err
	})
	if err != nil {
		return err
	}
	stop := int64(math.MaxInt64)
	if want.Limit > 0 {
		stop = want.Offset + want.Limit
	}
	if want.Offset == 0 {
		if _, err := w.Write([]byte{logStart}); err != nil {
			return err
		}
	}
	if err := s.copyLog(ctx, w, runID, phase, max(want.Offset-1, 0), min(stop-1, length)); err != nil {
		return err
	}
	if ended && want.Offset <= length+1 && length+1 < stop {
		_, err = w.Write([]byte{logEnd})
	}
	return err
}

func (s *Service) logExtent(ctx context.Context, runID string, phase agentproto.Phase) (length int64, ended bool, err error) {
	// In this order, since a phase ends only after its last chunk is written.
	r, err := load(ctx, s.DB, runID)
	if err != nil {
		return 0, false, err
	}
	length, err = logLength(ctx, s.DB, runID, phase)
	return length, err == nil && r.Progress(phase).Status.Final(), err
}

// Log is a phase's log as it stood at one moment, without its framing.
type Log struct {
	Size int64
	// Ended means that the phase is over.
	Ended bool
	// Copy writes the bytes from one offset up to another, which is at most Size.
	Copy func(w io.Writer, from, to int64) error
}

// Log returns the log of a phase. It can be read for as long as ctx lasts.
func (s *Service) Log(ctx context.Context, caller *access.Caller, runID string, phase agentproto.Phase) (log Log, err error) {
	r, err := s.authorize(ctx, caller, runID, access.ReadRuns)
	if err != nil {
		return log, err
	}
	log.Ended = r.Progress(phase).Status.Final()
	log.Copy = func(w io.Writer, from, to int64) error { return s.copyLog(ctx, w, runID, phase, from, to) }
	log.Size, err = logLength(ctx, s.DB, runID, phase)
	return log, err
}

func (s *Service) copyLog(ctx context.Context, w io.Writer, runID string, phase agentproto.Phase, from, to int64) error {
	for from < to {
		batch, err := db.Select[chunk](ctx, s.DB, `SELECT * FROM log_chunks WHERE run_id = $1 AND phase = $2 AND end_offset > $3
			ORDER BY end_offset LIMIT 32`, runID, phase, from)
		if len(batch) == 0 {
			return err
		}
		for _, c := range batch {
			if from >= to {
				break
			}
			data, err := s.readChunk(ctx, c)
			if err != nil {
				return err
			}
			begin := c.End - c.Size
			if _, err := w.Write(data[from-begin : min(to, c.End)-begin]); err != nil {
				return err
			}
			from = c.End
		}
	}
	return nil
}

func (s *Service) readChunk(ctx context.Context, c chunk) ([]byte, error) {
	if c.Blob == "" {
		return []byte(c.Note), nil
	}
	content, err := s.Blobs.Open(ctx, c.Blob)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := bytes.NewBuffer(make([]byte, 0, c.Size+bytes.MinRead))
	_, err = data.ReadFrom(content)
	return data.Bytes(), err
}
