package tracker

import (
	"testing"

	"github.com/headland-iac/headland/internal/forge"
)

func TestARequestThatLosesItsBranchIsAForkOnlyWithANewHead(t *testing.T) {
	for head, fork := range map[string]bool{"planned": false, "new": true} {
		r := request{stored: true, Head: "planned", HeadBranch: "change", live: &forge.Request{Head: head, HeadBranch: "refs/pull/1/head", Fork: true}}
		if r.adopt(); r.Fork != fork || r.live.Fork != fork || r.HeadBranch != "change" {
			t.Errorf("with the %s head, fork is %t and the branch %q", head, r.Fork, r.HeadBranch)
		}
	}
}
