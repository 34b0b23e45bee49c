package owner

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"strings"

	"github.com/go-git/gcfg"
	"github.com/go-git/go-git/v5/plumbing/transport"

	"boxbuild/internal/files"
	"boxbuild/internal/gitindex"
)

const maxConfig = 8 << 20

// A fingerprint identifies a project. No part of it is stored in the project, where a box or
// a clone could copy it, and none has a device's number, which a reboot can change.
type fingerprint struct {
	Folder files.Identity `json:"folder"`
	// Repository is git's folder.
	Repository files.Identity `json:"repository,omitzero"`
	// Origin is a hash of the address that the repository was cloned from.
	Origin string `json:"origin,omitempty"`
}

func fingerprintOf(dir string) (m fingerprint, exists bool) {
	if m.Folder, exists = identify(dir); !exists {
		return m, false
	}
	if gitDir := gitindex.CommonDir(dir); gitDir != "" {
		m.Repository, _ = identify(gitDir)
		m.Origin = origin(gitDir)
	}
	return m, true
}

func identify(dir string) (id files.Identity, exists bool) {
	info, err := os.Lstat(dir)
	if err != nil {
		return id, false
	}
	id = files.IdentityOf(dir, info)
	if !keepsInodes(dir) {
		id.Inode = 0
	}
	return id, true
}

func (m fingerprint) sameProject(now fingerprint) bool {
	// Without a birth time, another clone could have been given the same inode.
	unique := m.Repository.Born != 0 || m.Repository.Inode != 0 && !reusesInodes
	if unique && m.Repository == now.Repository {
		return true
	} else if m.Origin != "" && now.Origin != "" {
		return m.Origin == now.Origin
	}
	return m.Folder == now.Folder
}

// origin is the same for each way to reach one repository, over https or ssh and with any login.
func origin(gitDir string) string {
	data, _ := files.ReadRegular(os.DirFS(gitDir), "config", maxConfig)
	var remotes []string
	addresses := map[string]string{}
	// The lines before a malformed one still count. go-git's decoder, on top
	// of this, would search all sections for each line.
	_ = gcfg.ReadWithCallback(bytes.NewReader(data), func(section, name, key, value string, _ bool) error {
		if !strings.EqualFold(section, "remote") || name == "" {
			return nil
		}
		if key == "" {
			remotes = append(remotes, name)
		} else if strings.EqualFold(key, "url") {
			addresses[name] = value
		}
		return nil
	})
	var address string
	for _, name := range remotes {
		if address == "" || name == "origin" {
			address = addresses[name]
		}
	}
	if address == "" {
		return ""
	}
	if at, err := transport.NewEndpoint(address); err == nil && at.Host != "" {
		address = strings.ToLower(at.Host) + "/" + strings.TrimSuffix(strings.Trim(at.Path, "/"), ".git")
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(address)))
}
