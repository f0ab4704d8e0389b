package web

import "github.com/headland-iac/headland/internal/transport/web/ui"

// frame is that of a page outside any organization.
func (v *visit) frame(title string) ui.Frame {
	f := ui.Frame{Title: title}
	if v.caller != nil {
		f.User, f.Menu = v.caller.Name, []ui.Link{{Label: "Account", URL: "/account"}}
	}
	return f
}
