// Package smtptest is an SMTP relay on loopback, for tests.
package smtptest

import (
	"crypto/tls"
	"encoding/base64"
	"io"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Config says what a relay offers and demands.
type Config struct {
	// TLS is offered through STARTTLS, or spoken from the start if Implicit is set.
	TLS      *tls.Config
	Implicit bool
	// Mechanism is PLAIN or LOGIN, or empty if anyone may send.
	Mechanism, User, Password string
}

// Mail is what a relay accepted.
type Mail struct {
	Recipients []string
	Header     mail.Header
	Text       string
}

// Relay accepts mail for everyone, but refuses unknown@ for good, and puts
// off greylisted@ once.
type Relay struct {
	// Address is HOST:PORT.
	Address string

	t        *testing.T
	config   Config
	mails    chan Mail
	greylist sync.Once
}

// Start returns a relay that lasts as long as the test.
func Start(t *testing.T, config Config) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	r := &Relay{Address: listener.Addr().String(), t: t, config: config, mails: make(chan Mail, 100)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go r.serve(conn)
		}
	}()
	return r
}

// Next waits for a mail.
func (r *Relay) Next() Mail {
	r.t.Helper()
	select {
	case m := <-r.mails:
		return m
	case <-time.After(time.Minute):
		r.t.Fatal("no mail arrived")
		return Mail{}
	}
}

type session struct {
	*Relay
	text       *textproto.Conn
	signedIn   bool
	recipients []string
}

func (r *Relay) serve(conn net.Conn) {
	defer conn.Close()
	s := &session{Relay: r, text: textproto.NewConn(conn), signedIn: r.config.Mechanism == ""}
	if r.config.Implicit {
		s.text = textproto.NewConn(tls.Server(conn, r.config.TLS))
	}
	for line := s.ask("220 ready"); line != ""; {
		if line == "STARTTLS" {
			_ = s.text.PrintfLine("220 go on")
			s.text = textproto.NewConn(tls.Server(conn, r.config.TLS))
			line, _ = s.text.ReadLine()
		}
		line = s.ask(s.answer(line))
	}
}

// ask sends a reply and returns the next line, or "" if the client is gone.
func (s *session) ask(reply string) string {
	_ = s.text.PrintfLine("%s", reply)
	line, _ := s.text.ReadLine()
	return line
}

func (s *session) answer(line string) string {
	switch verb, argument, _ := strings.Cut(line, " "); {
	case verb == "EHLO" && s.config.TLS != nil:
		return "250-hello\r\n250-STARTTLS\r\n250 AUTH " + s.config.Mechanism
	case verb == "EHLO":
		return "250-hello\r\n250 AUTH " + s.config.Mechanism
	case verb == "AUTH":
		return s.signIn(argument)
	case !s.signedIn:
		return "530 sign in first"
	case verb == "RCPT":
		return s.addRecipient(strings.Trim(strings.TrimPrefix(argument, "TO:"), "<>"))
	case verb == "DATA":
		return s.receive()
	case verb == "QUIT":
		return "221 bye"
	default:
		return "250 ok"
	}
}

func (s *session) signIn(argument string) string {
	decode := func(text string) string {
		plain, _ := base64.StdEncoding.DecodeString(text)
		return string(plain)
	}
	mechanism, initial, _ := strings.Cut(argument, " ")
	given := strings.Split(decode(initial), "\x00")[1:]
	if mechanism == "LOGIN" {
		given = []string{decode(s.ask("334 VXNlcm5hbWU6")), decode(s.ask("334 UGFzc3dvcmQ6"))}
	}
	if s.signedIn = mechanism == s.config.Mechanism && slices.Equal(given, []string{s.config.User, s.config.Password}); !s.signedIn {
		return "535 wrong name or password"
	}
	return "235 welcome"
}

func (s *session) addRecipient(address string) string {
	reply := "250 ok"
	switch name, _, _ := strings.Cut(address, "@"); name {
	case "unknown":
		return "550 no such mailbox"
	case "greylisted":
		s.greylist.Do(func() { reply = "451 try again later" })
	}
	s.recipients = append(s.recipients, address)
	return reply
}

func (s *session) receive() string {
	_ = s.text.PrintfLine("354 go on")
	message, err := mail.ReadMessage(s.text.DotReader())
	if err != nil {
		return "554 " + err.Error()
	}
	text, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return "554 " + err.Error()
	}
	s.mails <- Mail{s.recipients, message.Header, string(text)}
	return "250 queued"
}
