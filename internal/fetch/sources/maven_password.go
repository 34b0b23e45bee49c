package sources

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"boxbuild/internal/text"
)

// mavenEncrypted finds what Maven decrypts. Any text around the braces is a comment.
var mavenEncrypted = text.Regexp(`(?s)(?:^|[^\\])\{(.*?[^\\])\}`)

// mavenPassword decrypts a password from `mvn --encrypt-password`, and returns any other as it is.
func (h Host) mavenPassword(written string) (string, error) {
	if m := mavenEncrypted().FindStringSubmatch(written); m == nil {
		return written, nil
	} else if strings.HasPrefix(m[1], "[") {
		return "", errors.New("only Maven 4 or one of Maven's plugins can read it")
	}
	path := h.home(".m2/settings-security.xml")
	var security struct {
		Master     string `xml:"master"`
		Relocation string `xml:"relocation"`
	}
	err := h.readXML(path, &security)
	if moved := strings.TrimSpace(security.Relocation); err == nil && moved != "" {
		if rest, inHome := strings.CutPrefix(moved, "~/"); inHome {
			moved = h.home(rest)
		}
		path, err = moved, h.readXML(moved, &security)
	}
	if err != nil {
		return "", err
	} else if security.Master == "" {
		return "", fmt.Errorf("%s has no master password", path)
	}
	// Maven encrypts every master password with these words.
	master, ok := mavenDecrypt(security.Master, "settings.security")
	if !ok {
		return "", fmt.Errorf("the master password in %s is damaged", path)
	}
	password, ok := mavenDecrypt(written, master)
	if !ok {
		return "", fmt.Errorf("the master password in %s does not decrypt it", path)
	}
	return password, nil
}

// mavenDecrypt reads the format of plexus-cipher: a salt, the length of a filler, AES-CBC blocks and that filler.
func mavenDecrypt(written, passphrase string) (string, bool) {
	const saltSize = 8
	m := mavenEncrypted().FindStringSubmatch(written)
	if m == nil {
		return "", false
	}
	data, err := base64.StdEncoding.DecodeString(m[1])
	if err != nil || len(data) <= saltSize {
		return "", false
	}
	salt, rest := data[:saltSize], data[saltSize+1:]
	size := len(rest) - int(data[saltSize])
	if size <= 0 || size%aes.BlockSize != 0 {
		return "", false
	}
	keyAndIV := sha256.Sum256(append([]byte(passphrase), salt...))
	block, _ := aes.NewCipher(keyAndIV[:aes.BlockSize]) // Only a key's size can be wrong.
	plain := rest[:size]
	cipher.NewCBCDecrypter(block, keyAndIV[aes.BlockSize:]).CryptBlocks(plain, plain)
	padding := plain[size-1]
	plain, padded := bytes.CutSuffix(plain, bytes.Repeat([]byte{padding}, int(padding)))
	return string(plain), padded && padding > 0 && utf8.Valid(plain)
}
