package pins

import (
	"cmp"
	"path"

	"github.com/git-pkgs/purl"
)

const (
	// KindFile is a file from the project or from an address.
	KindFile Kind = "file"
	// KindEnv is a variable of the image's environment.
	KindEnv Kind = "env"
)

// FileSource says where a file of the image comes from. It has a Path or a URL.
type FileSource struct {
	// Path is a file or a folder of the project, with forward slashes.
	Path string
	// URL is an http or https address. In it {arch} stands for amd64 or arm64,
	// and {machine} for x86_64 or aarch64.
	URL string
	// Member is the file to extract from the archive at URL. It may use the same placeholders.
	Member string
	// Mode is octal, such as "755". The default is 755 for a program and 644 for the rest.
	Mode string
}

// File is one locked file. A declared folder has one for each file in it.
type File struct {
	// Dest is its path in the image.
	Dest string
	// It has a Path in the project or a URL, which Size and SHA256 describe.
	Path, URL string
	Size      int64
	SHA256    string
	// Member, if set, is the file in that archive, which has MemberSHA256.
	Member, MemberSHA256 string
	// Mode is three octal digits.
	Mode string
}

// Content is the SHA-256 of the file at Dest.
func (f File) Content() string { return cmp.Or(f.MemberSHA256, f.SHA256) }

func (b Box) fileArtifacts() (artifacts []Artifact) {
	for _, f := range b.Files {
		qualifiers := map[string]string{"file_name": f.Dest}
		if f.URL != "" {
			qualifiers["download_url"] = f.URL
		}
		artifacts = append(artifacts, Artifact{
			Kind: KindFile, ID: "file:" + f.Dest, Name: f.Dest, Dest: f.Dest, Title: "file " + f.Dest,
			Version: f.Content()[:min(12, len(f.Content()))], Group: "mode " + f.Mode,
			File: cmp.Or(f.URL, f.Path), Size: f.Size, SHA256: f.SHA256, Origin: f.URL, Member: f.Member, Mode: f.Mode,
			PURL: purl.New("generic", "", path.Base(f.Dest), f.Content(), qualifiers).String(),
		})
	}
	return artifacts
}
