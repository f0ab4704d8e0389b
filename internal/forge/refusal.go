package forge

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// A refusal is an answer that is neither a success nor a demand to wait.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string {
	switch {
	case r.status == http.StatusNotFound:
		return ErrNotFound.Error()
	case r.Unwrap() != nil:
		return fmt.Sprintf("%v (%s)", r.Unwrap(), r.message)
	case r.status < http.StatusBadRequest:
		return "the forge redirects to where its token is not sent: check the connection's addresses, and whether the repository has moved"
	default:
		return fmt.Sprintf("the forge answered %d: %s", r.status, r.message)
	}
}

func (r *refusal) Unwrap() error {
	switch r.status {
	case http.StatusNotFound:
		return ErrNotFound
	case http.StatusUnauthorized, http.StatusForbidden:
		return ErrDenied
	default:
		return nil
	}
}

// refused reports whether err is an answer with this status, and these words in it.
func refused(err error, status int, words string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && r.status == status && strings.Contains(r.message, words)
}

func refuse(status int, got answer, token string) error {
	message := shorten(strings.ReplaceAll(complaint(got.body), token, "***"), 300)
	// GitHub says 403 for its limits, and for the secondary ones may say so in words alone.
	limited := got.header.Get("Retry-After") != "" || got.header.Get("X-RateLimit-Remaining") == "0" || strings.Contains(strings.ToLower(message), "rate limit")
	if status == http.StatusTooManyRequests || status == http.StatusForbidden && limited {
		return &Throttled{Wait: min(max(demandedWait(got.header), time.Second), time.Hour)}
	}
	return &refusal{status, cmp.Or(message, http.StatusText(status))}
}

// complaint finds the reason in the body of a refusal. Pages that are not JSON
// come from something in front of the forge, and are not repeated.
func complaint(body []byte) string {
	var parsed struct {
		// GitLab's is an object if several fields are at fault.
		Message json.RawMessage `json:"message"`
		Error   string          `json:"error"`
		Errors  []struct {
			Message string `json:"message"`
		} `json:"errors"`
	}
	_ = json.Unmarshal(body, &parsed) // any part that fits is of use
	var message string
	if json.Unmarshal(parsed.Message, &message) != nil {
		message = string(parsed.Message)
	}
	for _, detail := range parsed.Errors {
		if detail.Message != "" {
			message += ": " + detail.Message
		}
	}
	return cmp.Or(message, parsed.Error)
}

// answeredAt reads the forge's clock, which makes ours irrelevant.
func answeredAt(header http.Header) time.Time {
	if at, err := http.ParseTime(header.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}

func demandedWait(header http.Header) time.Duration {
	now := answeredAt(header)
	if seconds, err := strconv.ParseInt(header.Get("Retry-After"), 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return until.Sub(now)
	}
	for _, prefix := range []string{"X-RateLimit-", "RateLimit-"} {
		if reset, err := strconv.ParseInt(header.Get(prefix+"Reset"), 10, 64); err == nil && header.Get(prefix+"Remaining") == "0" {
			return time.Unix(reset, 0).Sub(now)
		}
	}
	return time.Minute
}
