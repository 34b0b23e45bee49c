package apt

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"

	"github.com/ProtonMail/go-crypto/openpgp"

	"boxbuild/internal/files"
)

// KeyringSetting is the variable that names a keyring to trust in place of the
// distribution's.
const KeyringSetting = "BOXBUILD_APT_KEYRING"

const maxKeyring = 8 << 20

// keyrings/README.md says where these came from.
var (
	//go:embed keyrings/debian.pgp
	debianKeyring []byte
	//go:embed keyrings/ubuntu.pgp
	ubuntuKeyring []byte
)

// loadKeyring reads the file at path, or else the pinned keyring.
func loadKeyring(path string, pinned []byte) (openpgp.EntityList, error) {
	if path == "" {
		return parseKeyring(pinned)
	}
	keys, err := readKeyring(path)
	if err != nil {
		return nil, fmt.Errorf("%s must name a file of OpenPGP public keys, as `gpg --export` writes: %w", KeyringSetting, err)
	}
	return keys, nil
}

func readKeyring(path string) (openpgp.EntityList, error) {
	data, err := files.Read(path, maxKeyring)
	if err != nil {
		return nil, err
	}
	return parseKeyring(data)
}

func parseKeyring(data []byte) (keys openpgp.EntityList, err error) {
	const armor = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	blocks := bytes.Split(data, []byte(armor))
	if len(blocks) == 1 {
		keys, err = openpgp.ReadKeyRing(bytes.NewReader(data))
	}
	// People join armored keys with cat, and the library reads only the first.
	for _, block := range blocks[1:] {
		more, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(armor), block...)))
		if err != nil {
			return nil, err
		}
		keys = append(keys, more...)
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("it holds no key")
	}
	return keys, err
}
