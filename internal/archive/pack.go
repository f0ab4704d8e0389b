package archive

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-slug"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const ignoreFile = ".terraformignore"

// PackConfiguration archives dir as the CLIs do: it applies .terraformignore,
// keeps links that stay inside dir, and replaces the others by their targets.
func PackConfiguration(dir string, w io.Writer) error {
	if err := pack(dir, w); err != nil {
		return fmt.Errorf("packing %s: %w", dir, err)
	}
	return nil
}

func pack(dir string, w io.Writer) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	// go-slug would resolve a linked dir against the wrong directory.
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	saved, err := os.ReadFile(filepath.Join(dir, ignoreFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	rules, err := repairRules(saved)
	if err != nil {
		return err
	}
	roundabout, err := survey(dir)
	if err != nil {
		return err
	}
	if roundabout || rules != string(saved) {
		return packWithRules(dir, rules, w)
	}
	_, err = slug.Pack(dir, w, true)
	return err
}

// repairRules removes what go-slug cannot read. A byte order mark disables the
// first rule, which uploads the files that it was to keep back, and a line of
// only spaces or only "!" causes a panic.
func repairRules(saved []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return "", fmt.Errorf("decoding %s: %w", ignoreFile, err)
	}
	var rules strings.Builder
	for line := range strings.Lines(string(text)) {
		if rule := strings.TrimSpace(line); line == "\n" || line == "\r\n" || rule != "" && rule != "!" {
			rules.WriteString(line)
		}
	}
	return rules.String(), nil
}

// packWithRules packs a stand-in for dir, as go-slug takes rules only from the
// directory that it packs. Each file there is a link to the original, which
// go-slug replaces by its target.
func packWithRules(dir, rules string, w io.Writer) (err error) {
	standIn, err := os.MkdirTemp("", "headland-pack-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(standIn)) }()
	standInInfo, err := os.Stat(standIn)
	if err != nil {
		return err
	}

	err = filepath.Walk(dir, func(original string, info fs.FileInfo, err error) error {
		if err != nil || original == dir {
			return err
		}
		if os.SameFile(info, standInInfo) {
			return filepath.SkipDir // TMPDIR lies inside dir
		}
		name, err := filepath.Rel(dir, original)
		if err != nil {
			return err
		}
		if name == ignoreFile {
			return os.WriteFile(filepath.Join(standIn, name), []byte(rules), 0o644)
		}
		return mirror(dir, standIn, name, info.Mode())
	})
	if err != nil {
		return err
	}
	_, err = slug.Pack(standIn, w, true)
	return err
}

func mirror(dir, standIn, name string, mode fs.FileMode) error {
	original, double := filepath.Join(dir, name), filepath.Join(standIn, name)
	switch mode.Type() {
	case 0:
		return os.Symlink(original, double)
	case fs.ModeDir:
		return os.Mkdir(double, mode.Perm()|0o700)
	case fs.ModeSymlink:
		target, err := os.Readlink(original)
		if err != nil {
			return err
		}
		if direct := shortcut(dir, original); direct != "" {
			target = direct
		} else if !filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
			target = original
		}
		return os.Symlink(target, double)
	default:
		return nil
	}
}
