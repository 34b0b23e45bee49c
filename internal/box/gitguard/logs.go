package gitguard

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"boxbuild/internal/text"
)

var (
	// fetchRecord is a reflog's message for a command that takes an address, or the end of a
	// line of FETCH_HEAD. An address in a commit's subject is in the history anyway.
	fetchRecord = text.Regexp(`\t(pull|fetch|clone|not-for-merge|\t).*://.*`)
	logQuery    = text.Regexp(`(?i)https?://[^?\s]*\?([^\s:]*)`)
)

// withoutLogCredentials returns a log with "x" for each byte of a credential, or nil if it has none.
func withoutLogCredentials(log []byte) []byte {
	if !bytes.Contains(log, []byte("://")) {
		return nil
	}
	if masked := fetchRecord().ReplaceAllFunc(log, maskRecord); !bytes.Equal(masked, log) {
		return masked
	}
	return nil
}

func maskRecord(record []byte) []byte {
	masked := bytes.Clone(record)
	mask := func(from, to int) { copy(masked[from:to], bytes.Repeat([]byte("x"), to-from)) }
	for _, m := range userinfo().FindAllSubmatchIndex(record, -1) {
		from, to := m[4], m[5]
		if kept := withoutUserinfo(string(record[m[0]:m[1]])); strings.HasSuffix(kept, "@") {
			from = m[0] + len(kept) - len("@")
		}
		mask(from, to)
	}
	for _, m := range logQuery().FindAllSubmatchIndex(record, -1) {
		mask(m[2], m[3])
	}
	return masked
}

// concealLogs hides the credentials in addresses that git has logged: 'git pull URL' puts its arguments into
// the reflog. Git must be able to append there, which a cover would prevent. So where the box can write, the
// credential is overwritten in place, which shifts no byte of a log that git is appending to.
func (s *survey) concealLogs() {
	for gitDir := range s.gitDirs {
		if !s.folders.Contain(gitDir) {
			continue
		}
		found := false
		visit := func(file string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil
			}
			log, _ := readPlain(file)
			masked := withoutLogCredentials(log)
			if masked == nil {
				return nil
			}
			found = true
			if s.folders.CanWrite(file) && !s.index.Tracks(file) && s.overwrite(file, log, masked) == nil {
				s.notef("git had recorded an address with its credential in the logs of %s; the credential is now overwritten there", gitDir)
			} else {
				s.conceal(file, string(masked), false)
			}
			return nil
		}
		for _, name := range []string{"FETCH_HEAD", "logs/HEAD", "logs/refs/heads"} {
			_ = filepath.WalkDir(filepath.Join(gitDir, name), visit)
		}
		// There may be thousands of these, and the command that wrote one wrote the others.
		if found {
			_ = filepath.WalkDir(filepath.Join(gitDir, "logs"), visit)
		}
	}
}

// overwrite changes the start of a file, if that is still what was read.
func (s *survey) overwrite(file string, was, now []byte) error {
	return inside(s.folders, file, func(root *os.Root, name string) error {
		f, err := root.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		// A symlink or a hard link could lead to any other file.
		opened, err := f.Stat()
		if named, _ := root.Lstat(name); err != nil || !os.SameFile(opened, named) || opened.Sys().(*syscall.Stat_t).Nlink != 1 {
			return errUnreadable
		}
		start := make([]byte, len(was))
		if _, err := f.ReadAt(start, 0); err != nil || !bytes.Equal(start, was) {
			return errUnreadable
		}
		_, err = f.WriteAt(now, 0)
		return err
	})
}
