package db

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"
)

// Time is an instant in microseconds since the Unix epoch. Zero means never.
type Time int64

// At converts a time.Time.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// Time converts t to a time.Time in UTC.
func (t Time) Time() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Add returns t moved by d.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Microseconds()) }

// MarshalJSON writes the one form that every API client reads, or null.
func (t Time) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return []byte(t.Time().Format(`"2006-01-02T15:04:05.000Z"`)), nil
}

// UnmarshalJSON reads an RFC 3339 time, or null.
func (t *Time) UnmarshalJSON(data []byte) error {
	var parsed *time.Time
	if err := json.Unmarshal(data, &parsed); err != nil {
		return fmt.Errorf("%s is not a time such as 2030-01-31T12:00:00Z", data)
	}
	if parsed != nil {
		*t = At(*parsed)
	}
	return nil
}

// clock never repeats itself, so that rows sort in the order of their making.
type clock struct {
	last atomic.Int64
	// offset is how far the database's clock is ahead of this host's.
	offset atomic.Int64
	// From began, if that is set, this host's time is epoch plus what has elapsed.
	began time.Time
	epoch Time
}

// steady makes the clock ignore steps of the host's. One that mends a slow host would
// add to the offset and end every lease, and the clock could not go back afterwards.
func (c *clock) steady() {
	c.began = time.Now()
	c.epoch = At(c.began)
}

func (c *clock) host() Time {
	if c.began.IsZero() {
		return At(time.Now())
	}
	return c.epoch.Add(time.Since(c.began))
}

// set takes in a time that the database told between two of this host's. It moves
// the clock only as far as that proves it wrong, so a slow answer does no harm.
func (c *clock) set(told, asked, answered Time) {
	c.offset.Store(min(max(c.offset.Load(), int64(told-answered)), int64(told-asked)))
}

func (c *clock) now() Time {
	for {
		last := c.last.Load()
		next := max(int64(c.host())+c.offset.Load(), last+1)
		if c.last.CompareAndSwap(last, next) {
			return Time(next)
		}
	}
}

// Ref is an optional foreign key: the empty string is stored as NULL.
type Ref string

// Value implements driver.Valuer.
func (r Ref) Value() (driver.Value, error) {
	if r == "" {
		return nil, nil
	}
	return string(r), nil
}

// Scan implements sql.Scanner.
func (r *Ref) Scan(src any) error {
	text, _ := src.(string)
	*r = Ref(text)
	return nil
}

// JSON stores a value that is never searched in one text column.
type JSON[T any] struct {
	V T
}

// Value implements driver.Valuer.
func (j JSON[T]) Value() (driver.Value, error) {
	data, err := json.Marshal(j.V)
	return string(data), err
}

// Scan implements sql.Scanner.
func (j *JSON[T]) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("a JSON column holds %T, not text", src)
	}
	return json.Unmarshal([]byte(text), &j.V)
}

// Set changes a field of a row if a request named a value for it.
func Set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}
