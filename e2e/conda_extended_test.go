//go:build extended

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestExtendedCondaToolchainsAndServersNeedNoActivation(t *testing.T) {
	t.Parallel()
	b := newCondaBox(t, "go", "rust", "rust-std-wasm32-unknown-unknown", "openjdk=21", "postgresql=17", "redis-server", "python=3.14")
	assert.Equal(t, "extension for 3.14\ngo trusts, with cgo\ncargo trusts\nrust runs\nWebAssembly\njava trusts\n200000000\n42\nPONG\n/opt/conda/lib/jvm/lib/server",
		b.tries("bytecode", "extension", "serve", "go_tls", "cargo_tls", "wasm", "java_tls", "java_temporary", "database", "cache", "activation"))
	assert.Contains(t, b.must("verify-pins"), "files equal their pins")
}

func TestExtendedACondaBoxReproducesAndKeepsItsLayers(t *testing.T) {
	t.Parallel()
	b := newCondaBox(t, "python=3.9")
	first := b.image
	assert.Equal(t, "extension for 3.9", b.tries("bytecode", "extension"))
	assert.Equal(t, first.ConfigDigest, buildImage(t, b.command("image", "--json", "--no-cache")).ConfigDigest)

	b.declare("python=3.9", "libuv")
	assert.Len(t, b.image.DiffIDs, len(first.DiffIDs)+1)
	assert.Subset(t, b.image.DiffIDs, first.DiffIDs)
}
