package undo

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"boxbuild/internal/box/checkpoint"
)

// attributeTools run Python, since setfattr and setfacl are seldom installed. An ACL lets user 1234 read.
const attributeTools = `py() { code=$1; shift; python3 -c "import os, struct, sys
for path in sys.argv[1:]: $code" "$@"; }
tag() { value=$1; shift; py "os.setxattr(path, 'user.tag', b'$value')" "$@"; }
strip() { py "[os.removexattr(path, name) for name in os.listxattr(path)]" "$@"; }
acl() { kind=$1; shift; py "os.setxattr(path, 'system.posix_acl_$kind',
	struct.pack('<I' + 'HHi' * 5, 2, 1, 5, -1, 2, 4, 1234, 4, 0, -1, 16, 4, -1, 32, 0, -1))" "$@"; }
`

func (s *scene) attributes() string {
	return s.sh(attributeTools + `py "print(path, sorted((name, os.getxattr(path, name)) for name in os.listxattr(path)))" $(find . | sort)`)
}

func TestAttributesAndACLsAreRestored(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	t.Setenv(checkpoint.BudgetVariable, "1m")
	s := newScene(t, attributeTools+`mkdir d shut; echo 0 | tee a plain d/plain >shut/b; : >empty; head -c 2000000 /dev/urandom >large
		tag old . a d shut shut/b empty large; tag '' d; acl access a shut; acl default d`)
	t.Cleanup(func() { s.sh("chmod -R u+rwx .") })
	files, attributes := s.files(), s.attributes()
	assert.Contains(t, attributes, "system.posix_acl_default")
	for _, script := range []string{
		"chmod -R u+w .; rm -r ./*",
		"chmod -R u+w .; strip . a d shut shut/b empty large",
		"tag new . d plain shut/b empty large",
		"acl access plain d; acl default .",
	} {
		s.box(attributeTools + script)
		s.undo("")
		assert.Equal(t, attributes, s.attributes(), script)
		assert.Equal(t, files, s.files(), script)
	}

	id, summary := s.box(attributeTools + "tag box plain empty; touch a; mkdir new; rmdir new")
	assert.Equal(t, 2, summary.Changes.Total())
	s.sh(attributeTools + "tag mine plain")
	assert.Equal(t, []string{"revert empty", "revert plain changed since"}, s.lines(s.plan(id).Changes))
}
