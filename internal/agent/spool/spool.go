// Package spool keeps on disk what a job has produced until the server has it.
//
// A spool is a directory that is named after its job:
//
//	lock            held by whoever is in charge; holds the supervisor's process ID
//	guardian        held by the agent that looks after the spool
//	ticket.json     the job and its token
//	log             masked output
//	ledger          one JSON entry a line
//	state-N.PART    the parts of the Nth state; it exists once its "state" part does
//	stranded        why the last state is not with the server, if it was refused
//	outcome.json    written last
//
// A restarted agent reads spools that an older one wrote, so the layout only grows.
package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/filelock"
)

const (
	lockFile     = "lock"
	guardianFile = "guardian"
	strandedFile = "stranded"
	ticketFile   = "ticket.json"
	logFile      = "log"
	ledgerFile   = "ledger"
	outcomeFile  = "outcome.json"
)

// Ticket is a claimed job, and the right to report on it.
type Ticket struct {
	Job   agentproto.Job `json:"job"`
	Token string         `json:"token"`
}

// Custody is an agent's hold on a spool. Several agents may share a data
// directory, and each looks after its own jobs and those of the dead.
type Custody struct {
	Dir string
	io.Closer
}

// Adopt takes custody of a spool. It fails with filelock.ErrHeld if an agent has it.
func Adopt(dir string) (Custody, error) {
	guardian, err := filelock.Try(filepath.Join(dir, guardianFile))
	return Custody{dir, guardian}, err
}

// Create makes a job's spool in parent, and returns it with its lock held.
func Create(parent string, ticket Ticket) (custody Custody, lock *os.File, err error) {
	// Under a hidden name at first, so that no other agent finds it unlocked.
	draft, dir := filepath.Join(parent, "."+ticket.Job.ID), filepath.Join(parent, ticket.Job.ID)
	if err := os.Mkdir(draft, 0o700); err != nil {
		return custody, nil, err
	}
	defer os.RemoveAll(draft)
	if custody, err = Adopt(draft); err != nil {
		return custody, nil, err
	}
	if lock, err = Lock(draft); err != nil {
		return custody, nil, errors.Join(err, custody.Close())
	}
	if err = writeJSON(filepath.Join(draft, ticketFile), ticket); err == nil {
		err = errors.Join(os.Rename(draft, dir), durable.SyncDir(parent))
	}
	if err != nil {
		return custody, nil, errors.Join(err, lock.Close(), custody.Close())
	}
	custody.Dir = dir
	return custody, lock, nil
}

// Sweep removes the half-made and half-removed spools that a crash left in parent.
func Sweep(parent string) error {
	entries, err := os.ReadDir(parent)
	for _, entry := range entries {
		if info, infoErr := entry.Info(); infoErr == nil && strings.HasPrefix(entry.Name(), ".") && time.Since(info.ModTime()) > time.Minute {
			err = errors.Join(err, os.RemoveAll(filepath.Join(parent, entry.Name())))
		}
	}
	return err
}

// List returns the spools in parent.
func List(parent string) ([]string, error) {
	entries, err := os.ReadDir(parent)
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			dirs = append(dirs, filepath.Join(parent, entry.Name()))
		}
	}
	return dirs, err
}

// Lock takes charge of a spool. It fails with filelock.ErrHeld while its
// supervisor lives, and with fs.ErrNotExist once it has been delivered.
func Lock(dir string) (*os.File, error) {
	return filelock.Try(filepath.Join(dir, lockFile))
}

// Supervisor returns the process ID that the holder of a spool's lock wrote there.
func Supervisor(dir string) (int, error) {
	text, err := os.ReadFile(filepath.Join(dir, lockFile))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}

// ReadTicket returns the ticket of a spool.
func ReadTicket(dir string) (Ticket, error) {
	return readJSON[Ticket](filepath.Join(dir, ticketFile))
}

// Spool is an open spool, whose lock the caller holds.
type Spool struct {
	Ticket
	dir         string
	log, ledger *os.File
	// Each of these is signalled when there is more to deliver.
	moreLog, moreLedger, moreStates chan struct{}
	// sealed is closed once nothing more will be added.
	sealed chan struct{}

	mu                  sync.Mutex
	logLength, logLimit int64
	ledgerLength        int
}

// Open opens the spool in dir.
func Open(dir string) (s *Spool, err error) {
	s = &Spool{
		dir: dir, sealed: make(chan struct{}),
		moreLog: make(chan struct{}, 1), moreLedger: make(chan struct{}, 1), moreStates: make(chan struct{}, 1),
	}
	if s.Ticket, err = ReadTicket(dir); err != nil {
		return nil, err
	}
	if s.log, err = os.OpenFile(s.Path(logFile), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return nil, err
	}
	if s.ledger, err = os.OpenFile(s.Path(ledgerFile), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return nil, errors.Join(err, s.log.Close())
	}
	return s, nil
}

// Close closes the spool's files, and leaves it on disk.
func (s *Spool) Close() error { return errors.Join(s.log.Close(), s.ledger.Close()) }

// Path names a file in the spool. Runs cannot reach it, so it also serves a
// supervisor for its downloads.
func (s *Spool) Path(name string) string { return filepath.Join(s.dir, name) }

// LimitLog drops output past limit, after enough for the server to see the cut.
func (s *Spool) LimitLog(limit int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logLimit = limit
}

// Write adds to the log. It never fails, since a full disk must not stop an
// engine by way of its output.
func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logLimit == 0 || s.logLength <= s.logLimit {
		n, _ := s.log.Write(p)
		s.logLength += int64(n)
		signal(s.moreLog)
	}
	return len(p), nil
}

// Started reports whether the job has begun its work, which it does by opening its log.
func (s *Spool) Started() bool {
	info, err := s.log.Stat()
	return err != nil || info.Size() > 0
}

// Record adds a step to the ledger.
func (s *Spool) Record(entry agentproto.LedgerEntry) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := json.NewEncoder(s.ledger).Encode(entry); err != nil {
		return fmt.Errorf("writing the ledger: %w", err)
	}
	s.ledgerLength++
	signal(s.moreLedger)
	return nil
}

// Conclude stores the job's outcome, after which nothing may be added.
func (s *Spool) Conclude(outcome agentproto.Outcome) error {
	return writeJSON(s.Path(outcomeFile), outcome)
}

// Outcome returns what Conclude stored, or nil.
func (s *Spool) Outcome() (*agentproto.Outcome, error) {
	outcome, err := readJSON[agentproto.Outcome](s.Path(outcomeFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &outcome, err
}

// Remove deletes a spool that has been delivered.
func (s *Spool) Remove() error {
	// Renamed first, so that a crash cannot leave half a spool to be delivered.
	gone := filepath.Join(filepath.Dir(s.dir), "."+s.Job.ID)
	return errors.Join(os.Rename(s.dir, gone), os.RemoveAll(gone))
}

func signal(more chan struct{}) {
	select {
	case more <- struct{}{}:
	default:
	}
}

func writeJSON[T any](path string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, data, 0o600)
}

func readJSON[T any](path string) (value T, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	return value, err
}
