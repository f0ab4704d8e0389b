package mailer_test

import (
	"errors"
	"log/slog"
	"mime"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/headland-iac/headland/internal/must"
	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/db/dbtest"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/jobs"
	"github.com/headland-iac/headland/internal/platform/mailer"
	"github.com/headland-iac/headland/internal/platform/mailer/smtptest"
	"github.com/headland-iac/headland/internal/platform/seal"
	"github.com/headland-iac/headland/internal/testpg"
)

func TestMain(m *testing.M) { os.Exit(testpg.Main(m)) }

const from = "Headland <headland@example.com>"

func direct(address string) *mailer.Mailer {
	return mailer.New(jobs.New(nil, nil), must.Get(mailer.ParseRelay(address, from)))
}

func TestQueuedMailOutlastsGreylisting(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, relay := t.Context(), smtptest.Start(t, smtptest.Config{})
		queue := jobs.New(database, must.Get(seal.Load(ctx, database, filepath.Join(t.TempDir(), "key"))))
		m := mailer.New(queue, must.Get(mailer.ParseRelay("smtp://"+relay.Address+"?starttls=off", from)))
		var running sync.WaitGroup
		running.Go(func() { queue.Run(ctx, slog.New(slog.DiscardHandler)) })
		t.Cleanup(running.Wait)
		enqueue := func(to string) error {
			return database.Write(ctx, func(tx *db.Tx) error { return m.Enqueue(ctx, tx, to, "Welcome", "Hello\n") })
		}

		if err := enqueue("a@example.com\r\nBcc: b@example.com"); !errs.Is(err, errs.Invalid) {
			t.Errorf("an address with a line break gave %v", err)
		}
		if err := enqueue("greylisted@example.com"); err != nil {
			t.Fatal(err)
		}
		if got := relay.Next(); got.Header.Get("Subject") != "Welcome" || got.Header.Get("To") != "greylisted@example.com" || got.Text != "Hello\n" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestTextAddsNoHeaderAndEndsNoMail(t *testing.T) {
	relay := smtptest.Start(t, smtptest.Config{})
	text := "one\n.\nMAIL FROM:<x@example.com>\n" + strings.Repeat("é=", 2000) + "\n"
	subject := "Größe\r\nBcc: x@example.com " + strings.Repeat("é", 100)
	must.Get(direct("smtp://"+relay.Address+"?starttls=off").Send(t.Context(), mailer.Mail{To: []string{"a@example.com"}, Subject: subject, Text: text}))
	got := relay.Next()
	if decoded := must.Get(new(mime.WordDecoder).DecodeHeader(got.Header.Get("Subject"))); decoded != strings.Replace(subject, "\r\n", " ", 1) {
		t.Errorf("the subject is %q", decoded)
	}
	if got.Header.Get("Bcc") != "" || got.Text != text {
		t.Errorf("got %.200v", got)
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	relay := smtptest.Start(t, smtptest.Config{Mechanism: "LOGIN", User: "me", Password: "secret"})
	for _, c := range []struct {
		user, options, to, want string
		permanent               bool
	}{
		{"me:secret@", "", "a", "does not offer STARTTLS", false},
		{"me:wrong@", "?starttls=off", "a", "signing in as the user of --smtp-url: 535", false},
		{"", "?starttls=off", "a", "530", false},
		{"me:secret@", "?starttls=off", "unknown", "unknown@example.com was refused: 550", true},
	} {
		_, err := direct("smtp://"+c.user+relay.Address+c.options).Send(t.Context(), mailer.Mail{To: []string{c.to + "@example.com"}})
		if err == nil || !strings.Contains(err.Error(), c.want) || mailer.Permanent(err) != c.permanent {
			t.Errorf("%+v gave %v", c, err)
		}
	}
	if _, err := mailer.New(jobs.New(nil, nil), nil).Send(t.Context(), mailer.Mail{}); !errors.Is(err, mailer.ErrNoRelay) {
		t.Errorf("with no relay, got %v", err)
	}
}

func TestBadSettingsAreRefusedWithoutTheirPassword(t *testing.T) {
	for settings, want := range map[[2]string]string{
		{"smtp://me:secret@relay", ""}:                "go together",
		{"relay:25", from}:                            "must be smtp://",
		{"smtp://me:secret/x@relay", from}:            "percent-encoded",
		{"smtps://me:secret@relay?tls=no", from}:      "only option",
		{"smtp://me:secret@relay?starttls=off", from}: "in clear",
		{"smtp://me:secret@relay", "Headland"}:        "--smtp-from must be",
	} {
		if _, err := mailer.ParseRelay(settings[0], settings[1]); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want %q", settings, err, want)
		}
	}
}
