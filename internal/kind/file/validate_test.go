package file

import (
	"path"
	"testing"

	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
)

func FuzzNoFileTakesAReservedPath(f *testing.F) {
	for _, seed := range []string{"/etc/pip.conf", "/bin//./sh", "/etc/passwd/", "/var", "/."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, dest string) {
		if checkFile(dest) != nil {
			return
		}
		for _, group := range reserved {
			for _, taken := range group.paths {
				require.False(t, files.Within(taken, path.Clean(dest)) || files.Within(path.Clean(dest), taken), taken)
			}
		}
		require.NotEqual(t, "/bin/sh", path.Clean(dest))
	})
}
