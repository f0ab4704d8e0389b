package ui

import (
	"strings"
	"testing"
)

func TestMarkdownMakesTheBrowserFetchNothing(t *testing.T) {
	for document, want := range map[string]string{
		"# Title": "<h3>Title</h3>",
		"[![build](https://a.test/b.svg)](https://a.test)": `<p><a href="https://a.test">build</a></p>`,
		"[example](./examples) [x](javascript:alert(1))":   "<p>example x</p>",
		"<javascript:alert(1)> [out](/sign-out)":           "<p> out</p>",
		`a <img src="//a.test/b"> b`:                       "<p>a  b</p>",
		"<style>p{}</style>":                               "",
		"`<b>`":                                            "<p><code>&lt;b&gt;</code></p>",
	} {
		var html strings.Builder
		if err := Markdown(document).Render(t.Context(), &html); err != nil || strings.TrimSpace(html.String()) != want {
			t.Errorf("%q became %q (%v), want %q", document, html.String(), err, want)
		}
	}
}

func TestMarkdownThatWouldExplodeIsShownAsItIs(t *testing.T) {
	for _, document := range []string{
		strings.Repeat("|<", 3000) + "\n" + strings.Repeat("|-", 3000) + strings.Repeat("\na", 3000),
		"[a]: https://a.test/" + strings.Repeat("b", 20_000) + "\n\n" + strings.Repeat("[a] ", 5000),
	} {
		var html strings.Builder
		if err := Markdown(document).Render(t.Context(), &html); err != nil || html.Len() > 3*len(document) || strings.Count(html.String(), "<") != 2 {
			t.Errorf("%.30q, of %d bytes, became %.30q, of %d (%v)", document, len(document), html.String(), html.Len(), err)
		}
	}
}
