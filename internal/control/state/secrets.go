package state

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/headland-iac/headland/internal/mask"
)

// Holding returns those of some secrets that a version holds, in any form that a
// mask knows. They tell nothing new to someone who has the version.
func (s *Service) Holding(ctx context.Context, versionID string, secrets []string) (held []string, err error) {
	if versionID == "" || len(secrets) == 0 {
		return nil, nil
	}
	v, err := Load(ctx, s.db, versionID)
	if err != nil || v.Encrypted {
		return nil, err
	}
	file, err := s.blobs.Open(ctx, v.Blob)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := bufio.NewReader(file)
	if first, _, err := content.ReadRune(); err == nil && first != '\uFEFF' {
		_ = content.UnreadRune() // it has just been read
	}
	tokens, all := json.NewDecoder(content), mask.New(secrets...)
	tokens.UseNumber()
	sought := make(map[string]*mask.Masker, len(secrets))
	for _, secret := range secrets {
		sought[secret] = mask.New(secret)
	}
	for len(sought) > 0 {
		token, err := tokens.Token()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("searching state version %s: %w", v.ID, err)
		}
		text, _ := token.(string)
		if number, ok := token.(json.Number); ok {
			text = number.String()
		}
		if text == "" || all.String(text) == text {
			continue
		}
		for secret, one := range sought {
			if one.String(text) != text {
				held = append(held, secret)
				delete(sought, secret)
			}
		}
	}
	slices.Sort(held)
	return held, nil
}
