package undo

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/box/checkpoint"
)

func TestTheUsersOwnEditIsNotUndone(t *testing.T) {
	const edited = "new\nlocked"
	for name, c := range map[string]struct{ before, after, want string }{
		"the box leaves the files alone": {":", ":", edited},
		"it deletes them afterwards":     {":", "rm -r app", edited},
		"it writes to one afterwards":    {":", "echo more >>app/file", edited},
		"it has written to one before":   {"echo box >app/file", ":", "first\nlocked"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "mkdir app; echo first >app/file")
			id := s.begin()
			s.sh("touch made; " + c.before)
			old := s.sh("cat app/file") + "\n"
			s.sh("echo new >next; mv next app/file; echo locked >app/lock")
			require.NoError(t, checkpoint.Include(t.Context(), s.state, []checkpoint.Edit{
				{Path: filepath.Join(s.dir, "app/file"), Old: []byte(old), New: []byte("new\n")},
				{Path: filepath.Join(s.dir, "app/lock"), New: []byte("locked\n")},
			}, s.warn))
			s.sh(c.after)
			s.end(id, time.Time{})

			s.undo(id)
			assert.Equal(t, c.want, s.sh("cat app/file app/lock"))
			assert.Equal(t, "app", s.sh("ls"))
		})
	}
}
