package variable

import (
	"slices"
	"strconv"
	"testing"

	"github.com/headland-iac/headland/internal/agentproto"
)

func TestOneVariablesPastPushesOutNoOthers(t *testing.T) {
	password := agentproto.Variable{Key: "password", Value: `"long gone"`, Sensitive: true}
	past := applied{}.with([]agentproto.Variable{password, {Key: "region", Value: `"eu"`}})
	for i := range 200 {
		past = past.with([]agentproto.Variable{{Key: "SESSION", Value: strconv.Itoa(i / 2), Environment: true, Sensitive: true}})
	}
	if len(past) != maxPastValues+1 || past[0].Value != "99" || !slices.Contains(past, password) {
		t.Errorf("kept %v", past)
	}
}
