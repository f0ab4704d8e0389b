package bundle

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/headland-iac/headland/internal/buildinfo"
)

// Write streams a bundle to w, and returns the SHA-256 of all that it wrote.
// open returns the archive that has a checksum.
func Write(w io.Writer, items []Item, open func(sum string) (io.ReadCloser, error)) (string, error) {
	items = slices.SortedFunc(slices.Values(items), func(a, b Item) int { return a.Compare(b.Key) })
	listing, err := json.MarshalIndent(manifest{Format: format, MadeBy: buildinfo.Version(), Items: items}, "", "  ")
	if err != nil {
		return "", err
	} else if len(listing) > int(maxManifest) {
		return "", maxManifest.Exceeded("the list of what is in the bundle")
	}
	whole := sha256.New()
	w = io.MultiWriter(w, whole)
	out := tar.NewWriter(w)
	if err := writeEntry(out, manifestName, int64(len(listing)), bytes.NewReader(listing)); err != nil {
		return "", err
	}
	for _, item := range distinct(items) {
		if err := writeArchive(out, item, open); err != nil {
			return "", fmt.Errorf("adding %s: %w", item, err)
		}
	}
	if err := out.Close(); err != nil {
		return "", err
	}
	_, err = io.WriteString(w, lastLine(whole.Sum(nil)))
	return hex.EncodeToString(whole.Sum(nil)), err
}

// writeArchive checks the archive once more, since a fault found beyond the gap costs a second crossing.
func writeArchive(out *tar.Writer, item Item, open func(string) (io.ReadCloser, error)) error {
	archive, err := open(item.SHA256)
	if err != nil {
		return err
	}
	defer archive.Close()
	hash := sha256.New()
	if err := writeEntry(out, entryName(item.SHA256), item.Size, io.TeeReader(archive, hash)); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != item.SHA256 {
		return fmt.Errorf("its archive has changed on disk: its checksum is %s, not %s", sum, item.SHA256)
	}
	return nil
}

func writeEntry(out *tar.Writer, name string, length int64, content io.Reader) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: length, ModTime: time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)}
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(out, content)
	return err
}
