package web

import (
	"cmp"
	"io"
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/enginezip"
	"github.com/headland-iac/headland/internal/platform/errs"
)

func uploadEngine(v *visit) (result, error) {
	if err := v.caller.Check(access.ManageMirror, access.Scope{}); err != nil {
		return result{}, err
	}
	if v.file == nil || v.file.FileName() == "" {
		return result{}, errs.Field("file", "must be chosen")
	}
	// A browser shows no answer until it has sent everything.
	defer func() { _, _ = io.Copy(io.Discard, v.file) }()
	engine, version, platform := enginezip.Guess(v.file.FileName())
	engine, version, platform = cmp.Or(v.field("engine"), engine), cmp.Or(strings.TrimSpace(v.field("version")), version), cmp.Or(strings.TrimSpace(v.field("platform")), platform)
	for _, field := range [][2]string{{"engine", engine}, {"version", version}, {"platform", platform}} {
		if field[1] == "" {
			return result{}, errs.Field(field[0], "must be given, since the file's name does not tell it")
		}
	}
	p, err := enginezip.ParsePackage(engine, version, platform)
	if err == nil {
		_, err = v.Mirror.ImportEngine(v.ctx, v.caller, p, v.file)
	}
	return result{to: "/mirror", notice: "The mirror holds " + p.String() + "."}, err
}
