// Package chrome drives a real Chromium as a person would: by the words on the page.
package chrome

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/headland-iac/headland/e2e/lab"
)

// patience bounds every wait. Only a failing test sees it out.
const patience = time.Minute

// A Tab is a browser of its own. Its test fails if a page logs an error, or asks
// anything of another host.
type Tab struct {
	t    testing.TB
	ctx  context.Context
	site string

	mu       sync.Mutex
	problems []string
}

// Start starts a browser that is not signed in.
func Start(t testing.TB, s *lab.Server) *Tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatal("chromium is not on PATH: run `scripts/tools.sh chromium`")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.UserDataDir(lab.TempDir(t)), chromedp.WindowSize(1280, 900), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// No other name resolves, so the certificate that goes unchecked can only be the test's own.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"), chromedp.Flag("no-proxy-server", true), chromedp.IgnoreCertErrors,
	)
	ctx, release := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(release)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	tab := &Tab{t: t, ctx: ctx, site: s.URL}
	lab.Check(t, chromedp.Listen(ctx, tab.observe))
	t.Cleanup(func() {
		if problems := tab.Problems(); len(problems) > 0 {
			t.Errorf("the browser reported:\n%s", strings.Join(problems, "\n"))
		}
	})
	return tab
}

// SignedIn starts a browser in which a user has followed a link.
func SignedIn(t testing.TB, s *lab.Server, userID string) *Tab {
	t.Helper()
	return Start(t, s).Open(s.SignInLink(userID)).Click("Sign in").See("API tokens")
}

func (b *Tab) observe(event any) {
	var problem string
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		problem = (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error()
	case *runtime.EventConsoleAPICalled:
		if e.Type == runtime.ConsoleAPICalledTypeError {
			problem = fmt.Sprintf("console.error(%s)", e.Args[0].Value)
		}
	case *cdplog.EventEntryAdded:
		if e.Entry.Level == cdplog.EntryLevelError {
			problem = e.Entry.Text + " " + e.Entry.URL
		}
	case *network.EventRequestWillBeSent:
		if url := e.Request.URL; !strings.HasPrefix(url, b.site+"/") && !strings.HasPrefix(url, "data:") && !strings.HasPrefix(url, "http://localhost:") {
			problem = "a request to " + url
		}
	case *page.EventJavascriptDialogOpening:
		go func() {
			_, _ = chromedp.Call(b.ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // the tab may be closing
		}()
		if e.Type != page.DialogTypeConfirm {
			problem = "a dialog that says " + e.Message
		}
	}
	if problem != "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.problems = append(b.problems, problem)
	}
}

// Problems returns what the browser has reported, and forgets it.
func (b *Tab) Problems() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	problems := b.problems
	b.problems = nil
	return problems
}

func try[T any](b *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func do[T any](b *Tab, action chromedp.Action[T]) T {
	b.t.Helper()
	result, err := try(b, action)
	lab.Check(b.t, err)
	return result
}

// Eval returns the value of a script, once that is no promise.
func Eval[T any](b *Tab, script string) T {
	b.t.Helper()
	return do(b, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// settled is true unless the page is on its way in or out, or a form is being sent.
const settled = `document.readyState === "complete" && !window.leaving && !document.querySelector("form.htmx-request, .htmx-settling")`

// Await waits until a script is true, across any navigation. It completes "gave up waiting for" with what.
func (b *Tab) Await(what, script string) *Tab {
	b.t.Helper()
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if done, _ := try(b, chromedp.Evaluate[bool](settled+` && !!(`+script+`)`)); done {
			return b
		}
		if time.Since(began) > patience {
			b.t.Fatalf("gave up waiting for %s at %s, which says:\n%.3000s", what, b.URL(), b.Text())
		}
	}
}

// settle waits out a navigation that a click has begun.
func (b *Tab) settle() *Tab {
	b.t.Helper()
	return b.Await("the page to settle", "document.body")
}
