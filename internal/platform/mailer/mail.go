package mailer

import (
	"bytes"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net/mail"
	"strings"
	"time"
	"unicode"

	"github.com/headland-iac/headland/internal/platform/errs"
)

const maxSubject = 200

// Mail is one message in plain text.
type Mail struct {
	// ID is the same each time that the mail is tried, so that copies can be told.
	ID      string   `json:"-"`
	To      []string `json:"to"`
	Subject string   `json:"subject"`
	Text    string   `json:"text"`
}

// CheckAddress refuses all but a bare address, so that none can add to a header.
func CheckAddress(field, address string) error {
	if parsed, err := mail.ParseAddress(address); err != nil || parsed.Address != address || len(address) > 254 {
		return errs.Field(field, "must be an address such as platform@example.com, not %.60q", address)
	}
	return nil
}

func (m Mail) check() error {
	if len(m.To) == 0 {
		return errs.New(errs.Invalid, "the mail has no recipient")
	}
	for _, to := range m.To {
		if err := CheckAddress("email", to); err != nil {
			return err
		}
	}
	return nil
}

func (m Mail) encode(from *mail.Address) []byte {
	var message bytes.Buffer
	for _, header := range [][2]string{
		{"From", from.String()},
		{"To", strings.Join(m.To, ",\r\n ")},
		{"Subject", encodeSubject(m.Subject)},
		{"Date", time.Now().Format(time.RFC1123Z)},
		{"Message-ID", "<" + m.ID + "@" + domain(from) + ">"},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		fmt.Fprintf(&message, "%s: %s\r\n", header[0], header[1])
	}
	message.WriteString("\r\n")
	body := quotedprintable.NewWriter(&message)
	_, _ = body.Write([]byte(m.Text)) // a buffer cannot fail
	_ = body.Close()
	return message.Bytes()
}

// encodeSubject makes one line of any text, and folds it where it is encoded.
func encodeSubject(subject string) string {
	words := strings.FieldsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	// A reader would decode text that merely looks encoded.
	line := strings.ReplaceAll(fmt.Sprintf("%.*s", maxSubject, strings.Join(words, " ")), "=?", "=\u200b?")
	return strings.ReplaceAll(mime.QEncoding.Encode("utf-8", line), "?= =?", "?=\r\n =?")
}

func domain(address *mail.Address) string {
	return address.Address[strings.LastIndexByte(address.Address, '@')+1:]
}
