package cli

import (
	"boxbuild/internal/fault"
)

// flagOf has the flag for each field that a message names.
var flagOf = map[string]string{
	"ApplyOptions.Branch":        "--branch",
	"DiscardOptions.Forget":      "--forget",
	"Builder.Addr":               "--addr",
	"Builder.Image":              "--builder-image",
	"Builder.TLS":                "the --tls flags",
	"Builder.TLS.CACert":         "--tlscacert",
	"Builder.TLS.Cert":           "--tlscert",
	"Builder.TLS.Dir":            "--tlsdir",
	"Builder.TLS.Key":            "--tlskey",
	"Builder.TLS.ServerName":     "--tlsservername",
	"Choice.Fallback":            "--fallback",
	"Choice.Harness":             "--harness",
	"Choice.Platform":            "--platform",
	"Options.Offline":            "--offline",
	"Choice.Overrides":           "--build-arg",
	"CreateOptions.Disk":         "--disk",
	"CreateOptions.NATSURL":      "--nats-url",
	"CreateOptions.Repos":        "--repo",
	"DestroyOptions.Forget":      "--forget",
	"DestroyOptions.DiscardWork": "--discard-work",
	"HostOptions.Env":            "-e",
	"HostOptions.EnvFiles":       "--env-file",
	"Limits.CPUShares":           "--cpu-shares",
	"Limits.CPUs":                "--cpus",
	"Limits.Memory":              "--memory",
	"Limits.Pids":                "--pids-limit",
	"Network.Allow":              "--allow",
	"Network.Join":               "--join",
	"Network.Mode":               "--network",
	"Network.MaxTokens":          "--max-tokens",
	"Network.Provider":           "--provider",
	"Network.ProviderHeader":     "--provider-header",
	"Network.ProviderURL":        "--provider-url",
	"Network.SSHAgent":           "--ssh-agent",
	"RunOptions.Clone":           "--clone",
	"Spec.Expendable":            "--expendable",
	"Spec.Ports":                 "-p",
	"Spec.Runtime":               "--runtime",
	"Spec.User":                  "--user",
	"PodOptions.Name":            "--name",
	"PodOptions.PullSecret":      "--pull-secret",
	"PodOptions.Secret":          "--secret",
	"PodOptions.Storage":         "--storage",
	"PodOptions.StorageClass":    "--storage-class",
	"EditorOptions.Output":       "--output",
}

// asFlag names a setting for the command line: Limits.Memory=4g is "--memory 4g".
var asFlag fault.Namer = func(s fault.Setting) string {
	flag, known := flagOf[s.Field]
	switch {
	case s == fault.Field("Spec.Services").Is(nil):
		return "--no-services"
	case !known:
		return s.String()
	case s.Value == "":
		return flag
	}
	return flag + " " + s.Value
}
