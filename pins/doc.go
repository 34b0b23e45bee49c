// Package pins says what a box holds, down to the hash of every file.
//
// declaration.go is the one file that is edited by hand. `make pins` resolves it
// against the package indexes and writes the *_lock.go files beside it. [Lookup]
// returns the result for one box on one platform.
//
// The two cannot part unnoticed. A new OPENCODE_VERSION or HARNESS_REF stops the
// compiler, any other edit makes [Lookup] fail with [ErrStale], and this
// package's tests name the pin.
//
// The package does no I/O. Its types are stable; the pinned values change from
// release to release.
package pins
