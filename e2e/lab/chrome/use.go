package chrome

import (
	"fmt"
	"strings"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/headland-iac/headland/e2e/lab"
)

// Open goes to a URL, or to a path on the server.
func (b *Tab) Open(target string) *Tab {
	b.t.Helper()
	if strings.HasPrefix(target, "/") {
		target = b.site + target
	}
	do(b, chromedp.Navigate(target))
	return b
}

// URL returns what the address bar shows, less the server's own part.
func (b *Tab) URL() string {
	b.t.Helper()
	return strings.TrimPrefix(Eval[string](b, "location.href"), b.site)
}

// Text returns what can be seen.
func (b *Tab) Text() lab.Text {
	b.t.Helper()
	return lab.NewText(b.t, "the page", Eval[string](b, "document.body?.innerText ?? ''"))
}

// HTML returns all that the page holds, seen or not.
func (b *Tab) HTML() lab.Text {
	b.t.Helper()
	return lab.NewText(b.t, "the page's HTML", Eval[string](b.settle(), "document.documentElement.outerHTML"))
}

// See waits until the page shows each phrase.
func (b *Tab) See(phrases ...string) *Tab {
	b.t.Helper()
	for _, phrase := range phrases {
		b.Await(fmt.Sprintf("%q", phrase), fmt.Sprintf(`document.body.innerText.replace(/\s+/g, " ").includes(%q)`, phrase))
	}
	return b
}

// Gone waits until the page no longer shows a phrase.
func (b *Tab) Gone(phrase string) *Tab {
	b.t.Helper()
	return b.Await(fmt.Sprintf("%q to go", phrase), fmt.Sprintf(`!document.body.innerText.replace(/\s+/g, " ").includes(%q)`, phrase))
}

// named is a script for the last visible element that says just some words or,
// if there is none, the first that has them. The last is the nearest to a page's content.
func named(selector, words string) string {
	return fmt.Sprintf(`((all, says) => all.findLast(e => says(e) === %[2]q) ?? all.find(e => says(e).includes(%[2]q)))(
		[...document.querySelectorAll(%[1]q)].filter(e => e.checkVisibility()), e => (e.ariaLabel ?? e.innerText).replace(/\s+/g, " ").trim())`, selector, words)
}

// Click clicks the link, button, summary or label that says some words.
func (b *Tab) Click(words string) *Tab {
	b.t.Helper()
	target := named("a, button, summary, label", words)
	// In one script, since a live page may replace the element at any time.
	return b.Await(fmt.Sprintf("something to click that says %q", words), `(e => {
		navigation.onnavigate = (event) => { window.leaving = !event.destination.sameDocument };
		return e && (e.focus(), e.click(), true);
	})(`+target+`)`)
}

func control(label string) string { return named("label", label) + "?.control" }

// Fill replaces a field's text.
func (b *Tab) Fill(label, text string) *Tab {
	b.t.Helper()
	b.Await("the field "+label, `(e => e && (e.focus(), e.select(), true))(`+control(label)+`)`)
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text})
	lab.Check(b.t, err)
	return b
}

// Choose picks the option of a list that starts with some words.
func (b *Tab) Choose(label, option string) *Tab {
	b.t.Helper()
	return b.Await(fmt.Sprintf("the option %q of %s", option, label), fmt.Sprintf(`(list => {
		list.value = [...list.options].find(o => o.text.startsWith(%q)).value;
		return ["input", "change"].every(type => list.dispatchEvent(new Event(type, {bubbles: true})));
	})(%s)`, option, control(label)))
}

// Value returns what a field holds.
func (b *Tab) Value(label string) string {
	b.t.Helper()
	return Eval[string](b, control(label)+".value")
}

// Marked waits until a field is marked as wrong, and has the keyboard.
func (b *Tab) Marked(label string) *Tab {
	b.t.Helper()
	return b.Await("a mark on "+label, `(e => e?.ariaInvalid === "true" && e === document.activeElement)(`+control(label)+`)`)
}

// Press sends keys to whatever has the keyboard.
func (b *Tab) Press(keys string) *Tab {
	b.t.Helper()
	do(b, chromedp.KeyEvent(keys))
	return b
}

// Secret waits for the value that a page shows once.
func (b *Tab) Secret() string {
	b.t.Helper()
	b.See("shown only this once")
	return Eval[string](b, `document.querySelector("#secret code").textContent`)
}
