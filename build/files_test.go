package build

import (
	"bytes"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/pins"
)

func TestFilesAndVariablesReachTheBox(t *testing.T) {
	t.Parallel()
	b, word := newBench(t), rand.Text()
	script := "#!/bin/sh\necho " + word + "\n"
	archive := tgzOf(t, texts{"tool-1.0/tool": script, "tool-1.0/README": "x"})
	server := serve(t, texts{"/tool-amd64.tgz": archive, "/tool-arm64.tgz": archive})
	m := newTeam(t, texts{"less": script, "pip.conf": "[global]\r\n", "share/a b/empty": ""})
	m.d.Files = sources{
		"/bin/less": {Path: "less"}, "/etc/pip.conf": {Path: "pip.conf", Mode: "444"}, "/var/local/team": {Path: "share"},
		"/opt/it's/tool": {URL: server.URL + "/tool-{arch}.tgz", Member: "tool"},
	}
	m.d.Env = texts{"PATH": "/opt/it's:$PATH", "LANG": "C", "QUOTED": `"$x"`}
	m.relock()
	server.Close()

	b.Client = New(Options{Offline: true})
	t.Cleanup(func() { _ = b.Close() })
	box := m.box(Choice{Platform: b.box.Platform})
	image, err := b.build(box)
	require.NoError(t, err)
	assert.Equal(t, []string{word, word, word, `C"$x"`, "444:9", "644:0", "/usr/bin"}, strings.Fields(b.sh(box.Ref,
		`less; tool; bash -lc tool; echo "$LANG$QUOTED"; stat -c %a:%s /etc/pip.conf /var/local/team/*/empty; realpath /bin`)))

	stock, err := b.Select(t.Context(), pins.Locked(), Choice{Platform: b.box.Platform, Harness: "starter"})
	require.NoError(t, err)
	below, err := b.store.Find(t.Context(), stock.Ref)
	require.NoError(t, err)
	layers := image.Platforms[0].DiffIDs
	assert.Equal(t, below.DiffIDs, layers[:len(layers)-1])
	folders := "stat -c %n:%a:%u:%g /var/local /etc /opt"
	assert.Equal(t, b.sh(stock.Ref, folders), b.sh(box.Ref, folders))

	var bill bytes.Buffer
	require.NoError(t, box.WriteSBOM(&bill))
	assert.Contains(t, bill.String(), "pkg:generic/pip.conf@")

	b.Client = m.Client
	assert.Empty(t, b.drift(box))
	// Debian's own less is no longer good enough.
	box.Ref = stock.Ref
	var paths []string
	for _, difference := range b.drift(box) {
		paths = append(paths, difference.Path)
	}
	assert.Subset(t, paths, []string{"/usr/bin/less", "/etc/pip.conf", "/opt/it's/tool"})
}
