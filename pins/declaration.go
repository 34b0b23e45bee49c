package pins

// AptPackage is the name of a Debian or Ubuntu package.
type AptPackage string

// OpencodeVersion is a release of opencode, such as "1.18.34".
type OpencodeVersion string

// HarnessRef is a commit of the harness's repository.
type HarnessRef string
