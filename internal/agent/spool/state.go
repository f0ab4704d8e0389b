package spool

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/platform/durable"
)

func (s *Spool) partPath(number int, part string) string {
	return s.Path(fmt.Sprintf("state-%d.%s", number, part))
}

// BeginState gives the next state its number. Its parts follow.
func (s *Spool) BeginState(header agentproto.StateHeader) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// Headers stay after delivery, so a spool that is opened again counts on.
	numbers, err := s.numbers(agentproto.PartHeader)
	if err != nil {
		return 0, err
	}
	number := slices.Max(append(numbers, 0)) + 1
	header.LedgerLength = s.ledgerLength
	return number, writeJSON(s.partPath(number, agentproto.PartHeader), header)
}

// WritePart stores a part of a state, and returns once it is safe on disk.
func (s *Spool) WritePart(number int, part string, content io.Reader) error {
	return durable.Write(s.partPath(number, part), 0o600, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// EndState says that no more parts will come, so that delivery can begin.
func (s *Spool) EndState() { signal(s.moreStates) }

// numbers returns, in order, the numbers of the states that have a part.
func (s *Spool) numbers(part string) ([]int, error) {
	entries, err := os.ReadDir(s.dir)
	var numbers []int
	for _, entry := range entries {
		var number int
		var found string
		if _, err := fmt.Sscanf(entry.Name(), "state-%d.%s", &number, &found); err == nil && found == part {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
