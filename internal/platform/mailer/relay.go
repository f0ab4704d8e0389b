package mailer

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"net/url"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/platform/outbound"
)

// Relay is the SMTP server that takes all of Headland's mail.
type Relay struct {
	host, port string
	// With neither of these, mail goes in clear.
	implicitTLS, startTLS bool
	user                  *url.Userinfo
	from                  *mail.Address
}

// ParseRelay reads --smtp-url and --smtp-from, and returns nil if both are empty.
// Its errors do not quote the URL, which holds a password.
func ParseRelay(address, from string) (*Relay, error) {
	if address == "" && from == "" {
		return nil, nil
	}
	if address == "" || from == "" {
		return nil, errors.New("--smtp-url and --smtp-from go together")
	}
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Scheme != "smtp" && u.Scheme != "smtps" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" || u.Fragment != "" {
		return nil, errors.New("--smtp-url must be smtp://[USER:PASSWORD@]HOST[:PORT] or smtps://..., with any / ? # or % in the password percent-encoded")
	}
	r := &Relay{host: u.Hostname(), port: cmp.Or(u.Port(), "587"), user: u.User}
	switch {
	case u.Scheme == "smtps" && u.RawQuery == "":
		r.implicitTLS, r.port = true, cmp.Or(u.Port(), "465")
	case u.RawQuery == "":
		r.startTLS = true
	case u.Scheme != "smtp" || u.RawQuery != "starttls=off":
		return nil, errors.New("the only option of --smtp-url is ?starttls=off, after smtp://")
	case u.User != nil && !slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, r.host):
		return nil, errors.New("--smtp-url has a password and ?starttls=off, which would send it over the network in clear")
	default:
		r.port = cmp.Or(u.Port(), "25")
	}
	if r.from, err = mail.ParseAddress(from); err != nil {
		return nil, fmt.Errorf(`--smtp-from must be an address such as "Headland <headland@example.com>", not %q`, from)
	}
	return r, nil
}

// Code returns the SMTP status of a failure, or 0 if the relay gave none.
func Code(err error) int {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return reply.Code
	}
	return 0
}

// Permanent reports whether the relay has refused a mail for good. A refusal to
// let Headland in is not that, since new settings will cure it.
func Permanent(err error) bool { return Code(err) >= 550 }

// send hands over one mail. It succeeds if some recipient was accepted, and
// returns the relay's reasons for those that it never will accept.
func (r *Relay) send(ctx context.Context, m Mail) (refused []error, err error) {
	conn, err := outbound.DialTrusted(ctx, "tcp", net.JoinHostPort(r.host, r.port))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client, err := r.greet(conn)
	if err != nil {
		return nil, err
	}
	if err := client.Mail(r.from.Address); err != nil {
		return nil, fmt.Errorf("naming the sender, --smtp-from: %w", err)
	}
	for _, to := range m.To {
		if err := client.Rcpt(to); Permanent(err) {
			refused = append(refused, fmt.Errorf("%s was refused: %w", to, err))
		} else if err != nil {
			return nil, fmt.Errorf("naming the recipient %s: %w", to, err)
		}
	}
	if len(refused) == len(m.To) {
		return nil, errors.Join(refused...)
	}
	data, err := client.Data()
	if err != nil {
		return nil, err
	}
	if _, err := data.Write(m.encode(r.from)); err != nil {
		return nil, err
	}
	if err := data.Close(); err != nil {
		return nil, err
	}
	_ = client.Quit() // the relay has the mail
	return refused, nil
}

func (r *Relay) greet(conn net.Conn) (*smtp.Client, error) {
	secure := &tls.Config{ServerName: r.host, MinVersion: tls.VersionTLS12}
	if r.implicitTLS {
		conn = tls.Client(conn, secure)
	}
	client, err := smtp.NewClient(conn, r.host)
	if err != nil {
		return nil, err
	}
	if err := client.Hello(domain(r.from)); err != nil {
		return nil, err
	}
	if r.startTLS {
		if offered, _ := client.Extension("STARTTLS"); !offered {
			return nil, errors.New("it does not offer STARTTLS: to send in clear, end --smtp-url with ?starttls=off")
		}
		if err := client.StartTLS(secure); err != nil {
			return nil, fmt.Errorf("starting TLS: %w", err)
		}
	}
	if r.user == nil {
		return client, nil
	}
	password, _ := r.user.Password()
	auth := smtp.PlainAuth("", r.user.Username(), password, r.host)
	if _, offered := client.Extension("AUTH"); strings.Contains(offered, "LOGIN") && !strings.Contains(offered, "PLAIN") {
		auth = &login{answers: []string{r.user.Username(), password}}
	}
	if err := client.Auth(auth); err != nil {
		return nil, fmt.Errorf("signing in as the user of --smtp-url: %w", err)
	}
	return client, nil
}

// login is the mechanism LOGIN, which Exchange offers in place of PLAIN.
type login struct{ answers []string }

func (*login) Start(*smtp.ServerInfo) (string, []byte, error) { return "LOGIN", nil, nil }

func (l *login) Next(_ []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}
	if len(l.answers) == 0 {
		return nil, errors.New("it asked for more than a name and a password")
	}
	answer := l.answers[0]
	l.answers = l.answers[1:]
	return []byte(answer), nil
}
