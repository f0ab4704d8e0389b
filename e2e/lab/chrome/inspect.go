package chrome

import (
	_ "embed"
	"flag"
	"os"
	"path/filepath"
	"strings"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/headland-iac/headland/e2e/lab"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save every page that is inspected")

//go:embed inspect.js
var inspection string

// Inspect checks the page in both themes and at a phone's width: for contrast,
// labels, and anything that sticks out of the screen.
func (b *Tab) Inspect(name string) *Tab {
	b.t.Helper()
	b.settle()
	for _, view := range []struct {
		name, theme string
		width       int64
	}{{"phone", "light", 375}, {"dark", "dark", 1280}, {"light", "light", 1280}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.theme}},
		})
		lab.Check(b.t, err)
		do(b, chromedp.EmulateViewport(view.width, 800))
		if faults := b.Faults(); len(faults) > 0 {
			b.t.Errorf("the page %s, %s:\n%s", name, view.name, strings.Join(faults, "\n"))
		}
		if *screenshots != "" {
			lab.Check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+view.name+".png"), do(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
	return b
}

// Faults returns what Inspect finds in the page as it is shown now.
func (b *Tab) Faults() []string {
	b.t.Helper()
	return Eval[[]string](b.settle(), inspection)
}

// WithoutScripts has the pages that are opened from now on run none of their own.
func (b *Tab) WithoutScripts() *Tab {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	lab.Check(b.t, err)
	return b
}
