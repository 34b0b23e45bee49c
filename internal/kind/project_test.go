package kind

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAutoCRLFChangesNoFile(f *testing.F) {
	f.Add([]byte("\ufeff#!/bin/sh\n\techo \x1b[0m\n"))
	f.Fuzz(func(t *testing.T, committed []byte) {
		checkedOut := bytes.ReplaceAll(committed, []byte("\n"), []byte("\r\n"))
		switch {
		case bytes.Contains(committed, []byte{0}):
			require.Equal(t, checkedOut, Portable(checkedOut), "git takes it for binary")
		case !bytes.ContainsFunc(committed, func(r rune) bool { return r == 0x7f || r < ' ' && r != '\n' && r != '\t' && r != 0x1b }):
			require.Equal(t, string(Portable(committed)), string(Portable(checkedOut)))
		}
	})
}

func FuzzAPathStaysInTheProject(f *testing.F) {
	f.Add("./box/../pip.conf")
	f.Fuzz(func(t *testing.T, name string) {
		if CheckPath(name) == nil {
			require.True(t, filepath.IsLocal(filepath.Clean(name)))
		}
	})
}
