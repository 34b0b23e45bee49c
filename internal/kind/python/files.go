package python

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"path"
	"strings"

	"boxbuild/internal/verify/listing"
	"boxbuild/pins"
)

// listWheel lays a wheel out as the binary distribution format says.
func listWheel(a pins.Artifact, f *io.SectionReader) ([]listing.Entry, error) {
	wheel, err := zip.NewReader(f, f.Size())
	if err != nil {
		return nil, err
	}
	// The folder is VENV/lib/pythonX.Y/site-packages.
	site, python, venv := a.Dest, path.Base(path.Dir(a.Dest)), path.Join(a.Dest, "../../..")
	var entries []listing.Entry
	var total uint64
	for _, member := range wheel.File {
		top, rest, _ := strings.Cut(member.Name, "/")
		inInfo := strings.HasSuffix(top, ".dist-info")
		if strings.HasSuffix(member.Name, "/") || inInfo && rest == "RECORD" {
			continue
		}
		if inInfo && rest == "METADATA" {
			entries = append(entries, listing.Generated(path.Join(site, top, "RECORD")), listing.Generated(path.Join(site, top, "INSTALLER")))
		}
		total += min(member.UncompressedSize64, listing.MaxBytes)
		if total >= listing.MaxBytes || len(entries) >= listing.MaxEntries {
			return nil, listing.ErrTooLarge
		}
		e := listing.Entry{Path: path.Join(site, member.Name), Type: tar.TypeReg, Mode: 0o644}
		scheme, below, _ := strings.Cut(rest, "/")
		inData := strings.HasSuffix(top, ".data") && below != ""
		if inData {
			project, _, _ := strings.Cut(top, "-")
			e.Path = path.Join(map[string]string{
				"purelib": site, "platlib": site, "scripts": venv + "/bin", "data": venv,
				"headers": path.Join(venv, "include/site", python, project),
			}[scheme], below)
		}
		script := inData && scheme == "scripts"
		if script || member.ExternalAttrs>>16&0o111 != 0 {
			e.Mode = 0o755
		}
		var text bytes.Buffer
		if e.SHA256, err = hashMember(member, venv, script, inInfo && rest == "entry_points.txt", &text); err != nil {
			return nil, fmt.Errorf("%.200q: %w", member.Name, err)
		}
		for _, name := range commands(text.String()) {
			entries = append(entries, listing.Generated(path.Join(venv, "bin", name)))
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// hashMember hashes a file of a wheel as it is once installed. It copies one that is to be kept to text.
func hashMember(member *zip.File, venv string, script, keep bool, text *bytes.Buffer) (string, error) {
	f, err := member.Open()
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	sum, r := sha256.New(), bufio.NewReader(f)
	to := io.Writer(sum)
	if keep && member.UncompressedSize64 <= listing.MaxDocument {
		to = io.MultiWriter(sum, text)
	}
	if head, _ := r.Peek(len("#!python")); script && string(head) == "#!python" {
		_, _, _ = r.ReadLine()
		_, _ = io.WriteString(sum, "#!"+venv+"/bin/python3\n")
	}
	_, err = io.Copy(to, r)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// commands lists the scripts that an entry_points.txt declares.
func commands(entryPoints string) []string {
	var names []string
	var section string
	for line := range strings.Lines(entryPoints) {
		line = strings.TrimSpace(line)
		name, _, isEntry := strings.Cut(line, "=")
		switch {
		case strings.HasPrefix(line, "#") || strings.HasPrefix(line, ";"):
		case strings.HasPrefix(line, "["):
			section = line
		case isEntry && (section == "[console_scripts]" || section == "[gui_scripts]"):
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}
