package seal

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"

	"github.com/tink-crypto/tink-go/v2/aead/subtle"
	"github.com/tink-crypto/tink-go/v2/tink"

	"github.com/headland-iac/headland/internal/platform/bom"
	"github.com/headland-iac/headland/internal/platform/durable"
)

const masterKeySize = 32

// readMaster reads a file of 32 random bytes, in base64 or hex.
func readMaster(path string) (tink.AEAD, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	encoded := string(bytes.TrimSpace(bom.Trim(text)))
	for _, decode := range []func(string) ([]byte, error){base64.StdEncoding.DecodeString, hex.DecodeString} {
		if key, err := decode(encoded); err == nil && len(key) == masterKeySize {
			return subtle.NewAESGCM(key)
		}
	}
	return nil, fmt.Errorf("%s is not a master key: it must hold %d bytes in base64 or hex, as `openssl rand -base64 %[2]d` prints", path, masterKeySize)
}

func generateMaster(path string) (tink.AEAD, error) {
	key := make([]byte, masterKeySize)
	rand.Read(key)
	if err := durable.WriteFile(path, []byte(base64.StdEncoding.EncodeToString(key)+"\n"), 0o600); err != nil {
		return nil, fmt.Errorf("writing the master key: %w", err)
	}
	return subtle.NewAESGCM(key)
}
