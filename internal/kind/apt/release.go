package apt

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"boxbuild/internal/kind/apt/deb822"
)

// maxRelease bounds InRelease, which is about 250 kB.
const maxRelease = 16 << 20

// ErrUntrusted marks an index that was downloaded but failed verification.
var ErrUntrusted = errors.New("the index cannot be trusted")

// A release is a suite's signed table of contents.
type release struct {
	suite, codename  string
	date, validUntil time.Time
	byHash           bool
	files            map[string]listedFile
}

type listedFile struct {
	sha256 string
	size   int64
}

// openRelease checks an InRelease as of a time: now for a mirror, and its own
// time for a snapshot, whose Valid-Until has usually passed.
func openRelease(data []byte, keys openpgp.EntityList, suite string, at time.Time) (*release, error) {
	text, err := checkSignature(data, keys, at)
	if err != nil {
		return nil, err
	}
	r, err := parseRelease(text)
	switch {
	case err != nil:
		return nil, err
	case !r.isOf(suite):
		// The same key signs other suites, which must not be accepted for this one.
		return nil, fmt.Errorf("it is the index of %.40q, not of %s; check the mirror", r.suite, suite)
	case !r.validUntil.IsZero() && at.After(r.validUntil):
		return nil, fmt.Errorf("it expired on %s; check this machine's clock, or use a mirror that is up to date",
			r.validUntil.Format(time.DateOnly))
	}
	return r, nil
}

// isOf allows for both spellings. Debian calls trixie "stable", and Ubuntu gives
// "noble-updates" and "noble-proposed" the codename "noble".
func (r *release) isOf(suite string) bool {
	return r.suite == suite || r.codename == suite && !strings.HasPrefix(r.suite, suite+"-")
}

// checkSignature returns the signed text, without any text around it.
func checkSignature(data []byte, keys openpgp.EntityList, at time.Time) ([]byte, error) {
	block, _ := clearsign.Decode(data)
	if block == nil {
		return nil, errors.New("it is not signed; check the mirror, and any proxy before it")
	}
	// An hour's grace, since an index can be minutes old and a clock behind.
	config := &packet.Config{Time: func() time.Time { return at.Add(time.Hour) }}
	// Debian signs with several keys. As for apt, one good signature is enough.
	failure := pgperrors.ErrUnknownIssuer
	for packets := packet.NewOpaqueReader(block.ArmoredSignature.Body); ; {
		p, err := packets.Next()
		if err != nil {
			break
		}
		var one bytes.Buffer
		if err := p.Serialize(&one); err != nil {
			return nil, err
		}
		sig, _, err := openpgp.VerifyDetachedSignature(keys, bytes.NewReader(block.Bytes), &one, config)
		if err == nil && slices.Contains([]crypto.Hash{crypto.MD5, crypto.SHA1, crypto.RIPEMD160}, sig.Hash) {
			err = fmt.Errorf("%s is too weak", sig.Hash)
		}
		if err == nil {
			return block.Plaintext, nil
		}
		if !errors.Is(err, pgperrors.ErrUnknownIssuer) {
			failure = err
		}
	}
	switch {
	case errors.Is(failure, pgperrors.ErrUnknownIssuer):
		return nil, fmt.Errorf("no key of the keyring signed it; if this archive has a key of its own, name that in %s", KeyringSetting)
	case errors.Is(failure, pgperrors.ErrSignatureExpired), errors.Is(failure, pgperrors.ErrKeyExpired):
		return nil, fmt.Errorf("its signature is not valid on %s (%w); check this machine's clock, or name a newer keyring in %s",
			at.Format(time.DateOnly), failure, KeyringSetting)
	}
	return nil, fmt.Errorf("its signature is bad (%w); check the mirror", failure)
}

func parseRelease(text []byte) (*release, error) {
	r := &release{files: map[string]listedFile{}}
	var date, validUntil, byHash, sums string
	fields := map[string]*string{
		"suite": &r.suite, "codename": &r.codename, "date": &date,
		"valid-until": &validUntil, "acquire-by-hash": &byHash, "sha256": &sums,
	}
	err := deb822.Read(bytes.NewReader(text), fields, func() error { return nil })
	if err != nil {
		return nil, err
	}
	if r.date, err = parseDate(date); err != nil {
		return nil, err
	}
	if validUntil != "" {
		if r.validUntil, err = parseDate(validUntil); err != nil {
			return nil, err
		}
	}
	r.byHash = byHash == "yes"
	for line := range strings.Lines(sums) {
		fields := strings.Fields(line)
		if len(fields) != 3 || !sha256Syntax().MatchString(fields[0]) {
			return nil, fmt.Errorf("malformed SHA256 line %.120q", line)
		}
		size, err := strconv.ParseInt(fields[1], 10, 64)
		if err != nil || size < 0 {
			return nil, fmt.Errorf("malformed SHA256 line %.120q", line)
		}
		r.files[fields[2]] = listedFile{fields[0], size}
	}
	return r, nil
}

func parseDate(s string) (time.Time, error) {
	for _, layout := range []string{"Mon, 2 Jan 2006 15:04:05 -0700", "Mon, 2 Jan 2006 15:04:05 MST"} {
		if t, err := time.Parse(layout, oneLine(s)); err == nil {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("malformed date %.60q", s)
}
