package file

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/files"
	"boxbuild/internal/kind"
	"boxbuild/internal/secret"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

const maxPath = 1024

// reserved has the paths that no file may take or lie below.
var reserved = []struct {
	reason string
	paths  []string
}{
	{"the project is mounted there", []string{contract.Workspace}},
	{"the state volume is mounted there", append([]string{contract.State}, contract.HomeInState...)},
	{"it is mounted when the box starts", []string{
		"/proc", "/sys", "/dev", "/run", "/var/run", "/var/lock", "/tmp", contract.Scratch,
		"/etc/hosts", "/etc/hostname", "/etc/resolv.conf", contract.HostCertificates,
	}},
	{"the box needs it to start", []string{contract.Libexec, "/usr/bin/sh", "/usr/bin/dash", "/etc/passwd", "/etc/group"}},
	{"it is boxbuild's own", []string{
		"/.build", "/usr/share/boxbuild", "/usr/local/bin/git", "/etc/profile.d/boxbuild.sh", contract.PathProfile, contract.DpkgConfig, contract.HomeSource,
	}},
	{"it belongs to the harness", []string{contract.Harness}},
	{"it is dpkg's record of the packages", []string{"/var/lib/dpkg"}},
}

var (
	// validMode lets everyone read, since the files are root's and the box runs as any other user.
	validMode = text.Regexp(`^[4-7]{3}$`)
	// inUsr matches what the distributions link into /usr.
	inUsr       = text.Regexp(`^/(bin|sbin|lib|lib64)(/|$)`)
	secretQuery = text.Regexp(`(?i)(^|&)[^=&]*(token|secret|passw|sig|credential|auth|key)[^=&]*=`)
)

func validate(d pins.Declaration) (errs kind.Errors) {
	for _, dest := range destinations(d) {
		if err := errors.Join(checkDestination(dest), checkSource(d.Files[dest])); err != nil {
			errs = append(errs, blame(dest, err))
		}
	}
	return errs
}

// resolved is where a path lies once links such as /bin are followed.
func resolved(dest string) string {
	dest = path.Clean(dest)
	if inUsr().MatchString(dest) {
		return "/usr" + dest
	}
	return dest
}

// checkDestination is for a file or a folder.
func checkDestination(dest string) error {
	switch {
	case !path.IsAbs(dest) || strings.Contains(dest+"/", "/../"):
		return errors.New(`a path in the image starts with / and has no ".."`)
	case len(dest) > maxPath || !utf8.ValidString(dest) || strings.ContainsFunc(dest, unicode.IsControl):
		return fmt.Errorf("a path in the image is at most %d bytes of text, with no control character", maxPath)
	case strings.Contains(dest, "/.wh."):
		return errors.New("in an image, a name that starts with .wh. deletes a file")
	}
	dest = resolved(dest)
	for _, group := range reserved {
		for _, taken := range group.paths {
			if files.Within(taken, dest) {
				return fmt.Errorf("%s is reserved, because %s; choose another path", taken, group.reason)
			}
		}
	}
	return nil
}

// checkFile is for a file, which also must not replace a folder that the box needs.
func checkFile(dest string) error {
	at := resolved(dest)
	for _, group := range reserved {
		for _, taken := range group.paths {
			if files.Below(at, taken) {
				return fmt.Errorf("%s is a folder of the box; end the path with the file's name", dest)
			}
		}
	}
	return checkDestination(dest)
}

func declaredMode(source pins.FileSource) string { return strings.TrimPrefix(source.Mode, "0") }

func checkSource(source pins.FileSource) error {
	switch {
	case (source.Path == "") == (source.URL == ""):
		return errors.New("it needs either a path in the project or a url")
	case source.Mode != "" && !validMode().MatchString(declaredMode(source)):
		return fmt.Errorf(`the mode %.20q must be three octal digits that let everyone read, such as "644" or "755": root owns the file, and the box does not run as root`, source.Mode)
	case strings.Contains(source.Path, "://"):
		return errors.New(`write an address as { url = "…" }`)
	case source.Path != "" && source.Member != "":
		return errors.New("a member is taken out of an archive at a url; unpack one that is in the project")
	case source.Path != "":
		return kind.CheckPath(source.Path)
	}
	address, err := web.Parse(expand(source.URL, pins.AMD64))
	switch {
	case err != nil:
		return err
	case address.User != nil || secretQuery().MatchString(address.RawQuery):
		return errors.New("its url holds a credential, which would end up in the lock; put the login in ~/.netrc")
	case strings.ContainsAny(expand(source.URL+source.Member, pins.AMD64), "{}"):
		return errors.New("only {arch} and {machine} are filled in")
	}
	return nil
}

// checkAndSetMode rejects a reserved path or a private key, and sets the file's mode.
func checkAndSetMode(f *pins.File, source pins.FileSource, data []byte) error {
	if err := checkFile(f.Dest); err != nil {
		return err
	}
	// Compiled programs carry their libraries' test keys.
	if !bytes.HasPrefix(data, []byte("\x7fELF")) && secret.PrivateKey().Match(data) {
		return fmt.Errorf("%s holds a private key, which anyone with the image could read; mount it into the box instead", f.Path+f.URL)
	}
	switch folder := path.Base(path.Dir(f.Dest)); {
	case source.Mode != "":
		f.Mode = declaredMode(source)
	case kind.IsProgram(data) || folder == "bin" || folder == "sbin":
		f.Mode = "755"
	default:
		f.Mode = "644"
	}
	return nil
}
