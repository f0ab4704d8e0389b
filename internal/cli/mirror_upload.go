package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/headland-iac/headland/internal/agent/engine"
	"github.com/headland-iac/headland/internal/enginezip"
)

type mirrorUpload struct {
	File     string `arg:"" help:"The publisher's zip, such as tofu_1.11.5_linux_amd64.zip, or the bare program."`
	Engine   string `placeholder:"ENGINE@VERSION" help:"What it is, such as tofu@1.11.5, if the file does not tell."`
	Platform string `placeholder:"OS_ARCH" help:"What it runs on, if the file does not tell."`
	remote
}

func (c *mirrorUpload) Run(ctx context.Context) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file: name an engine's zip, or its program", c.File)
	}
	p, err := c.identify(ctx, file)
	if err != nil {
		return err
	}
	server, err := c.connect(ctx)
	if err != nil {
		return err
	}
	held, err := server.ImportEngine(ctx, p, io.NewSectionReader(file, 0, info.Size()))
	if err != nil {
		return err
	}
	return printResult(c.output, held, fmt.Sprintf("The mirror holds %s. Its program has the SHA-256 %s.", p, held.Program))
}

// identify completes the flags from the file's name and, for a bare program, from
// its header. One that can run here is asked for its version.
func (c *mirrorUpload) identify(ctx context.Context, file *os.File) (enginezip.Package, error) {
	name, version, platform := enginezip.Guess(filepath.Base(c.File))
	built := enginezip.PlatformOf(file)
	if path, err := filepath.Abs(c.File); err == nil && built == runtime.GOOS+"_"+runtime.GOARCH {
		version = engine.AskVersion(ctx, path)
	}
	givenName, givenVersion, _ := strings.Cut(c.Engine, "@")
	if built != "" && version != "" && givenVersion != "" && givenVersion != version {
		return enginezip.Package{}, fmt.Errorf("%s says that it is version %s, not %s", c.File, version, givenVersion)
	}
	name, version, platform = cmp.Or(givenName, name), cmp.Or(givenVersion, version), cmp.Or(c.Platform, built, platform)
	switch {
	case name == "" || version == "":
		return enginezip.Package{}, fmt.Errorf("say which build %s is, as in --engine %s@%s", c.File, cmp.Or(name, "tofu"), cmp.Or(version, "VERSION"))
	case platform == "":
		return enginezip.Package{}, fmt.Errorf("say what %s runs on, as in --platform linux_amd64", c.File)
	}
	return enginezip.ParsePackage(name, version, platform)
}
