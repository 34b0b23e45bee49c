package text

import (
	"crypto/sha256"
	"encoding/hex"
)

// ShortHash names things after text that a file system or an engine would refuse, cut short or fold to one case.
func ShortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
