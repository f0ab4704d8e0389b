// Package moduledoc reads from a module's archive what its users want to know:
// its README, inputs and outputs. It evaluates nothing.
package moduledoc

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headland-iac/headland/internal/platform/errs"
)

const (
	maxReadme = 256 << 10
	// maxSource bounds the configuration files at the root, together.
	maxSource = 4 << 20
)

// Doc describes the root of a module. Its JSON is a stored format, and the public registry's.
type Doc struct {
	Readme  string   `json:"readme"`
	Inputs  []Input  `json:"inputs"`
	Outputs []Output `json:"outputs"`
}

// Input is a variable. Type and Default are as their author wrote them.
type Input struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description"`
	Default     string `json:"default"`
	Required    bool   `json:"required"`
}

// Output is an output.
type Output struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

// Read describes a tar.gz that archive.Check has accepted. One that no engine
// could use as a module is refused.
func Read(packed io.Reader) (Doc, error) {
	readme, sources, err := readRoot(packed)
	if err != nil {
		return Doc{}, err
	}
	if len(sources) == 0 {
		return Doc{}, errs.New(errs.Invalid, "there is no .tf file at its root: pack what is in the module's directory, and not the directory itself")
	}
	doc := Doc{Readme: readme, Inputs: []Input{}, Outputs: []Output{}}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if err := doc.add(name, sources[name]); err != nil {
			return Doc{}, err
		}
	}
	slices.SortFunc(doc.Inputs, func(a, b Input) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(doc.Outputs, func(a, b Output) int { return cmp.Compare(a.Name, b.Name) })
	return doc, nil
}

func readRoot(packed io.Reader) (readme string, sources map[string][]byte, _ error) {
	unzipped, err := gzip.NewReader(packed)
	if err != nil {
		return "", nil, err
	}
	sources = map[string][]byte{}
	for entries, total := tar.NewReader(unzipped), int64(0); ; {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return readme, sources, nil
		} else if err != nil {
			return "", nil, err
		}
		switch name := path.Clean(entry.Name); {
		case strings.Contains(name, "/"), entry.Typeflag == tar.TypeDir:
		case strings.EqualFold(name, "README.md"):
			readme, err = readText(entries, entry.Size)
		case !isSource(name):
		case entry.Typeflag != tar.TypeReg:
			err = errs.New(errs.Invalid, "%.200q is a link, which the engines would unpack as an empty file: put the file itself there", name)
		case total+entry.Size > maxSource:
			err = errs.New(errs.TooLarge, "the .tf files at its root pass the limit of %d MB", maxSource>>20)
		default:
			total += entry.Size
			sources[name], err = io.ReadAll(entries)
		}
		if err != nil {
			return "", nil, err
		}
	}
}

func isSource(name string) bool {
	extension := path.Ext(strings.TrimSuffix(name, ".json"))
	return !strings.HasPrefix(name, ".") && (extension == ".tf" || extension == ".tofu")
}

func readText(r io.Reader, size int64) (string, error) {
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(r, maxReadme), unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	if size > maxReadme {
		text = append(text, "\n\n*The rest is too long to show.*"...)
	}
	return errs.Scrub(strings.ReplaceAll(string(text), "\r\n", "\n")), err
}
