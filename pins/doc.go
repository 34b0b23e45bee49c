// Package pins says what a box holds, down to the hash of every file.
//
// A [Declaration] asks for things. A [Lock] resolves it to a [Box] for each
// platform, and [Box.Artifacts] lists what that box is made from. Package build
// turns the one into the other. Each kind of pin has a file here.
//
// The stock box is a value of the same types. declaration.go is edited by hand,
// and `make pins` writes the *_lock.go files beside it. The two cannot diverge
// unnoticed: a new OPENCODE_VERSION or HARNESS_REF stops the compiler, any other
// edit makes [Lookup] fail with [ErrStale], and this package's tests name the pin.
//
// The package does no I/O. Its types are stable; the pinned values change from
// release to release.
package pins
