// Command conda installs the set-up's tools from conda-forge. It runs install.py with
// the mirror, proxies and CA certificates that boxbuild's own resolver would get.
//
//	go run ./scripts/conda PYTHON PREFIX PACKAGE[=VERSION]...
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"boxbuild/internal/box/hostenv"
	"boxbuild/internal/fetch/sources"
)

func main() {
	if err := install(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "conda:", err)
		os.Exit(1)
	}
}

func install(args []string) error {
	if len(args) < 3 {
		return errors.New("usage: conda PYTHON PREFIX PACKAGE[=VERSION] [PACKAGE[=VERSION]...]")
	}
	found, err := sources.Find()
	if err != nil {
		return err
	}
	mirror, err := found.Conda()
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "boxbuild-conda-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()

	cmd := exec.Command(args[0], append([]string{"-B", "scripts/conda/install.py", scratch}, args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), "PYTHONPATH=internal/kind/conda", "MIRROR="+mirror.URL)
	if _, certificates := hostenv.CompanyNetwork(); len(certificates) > 0 {
		bundle := filepath.Join(scratch, "certificates.pem")
		if err := os.WriteFile(bundle, certificates, 0o600); err != nil {
			return err
		}
		cmd.Env = append(cmd.Env, "SSL_CERT_FILE="+bundle)
	}
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%w\nIf conda-forge is out of reach, set %s to a mirror; behind a proxy set HTTPS_PROXY, and for a private CA set SSL_CERT_FILE", err, sources.CondaSetting)
	}
	return nil
}
