package cli

import (
	"boxbuild/internal/fault"
	"boxbuild/internal/settings"
)

// flagOf has the flag for each field that a message names, but for the run settings, which have their own table.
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
	"Options.File":               "--file",
	"Options.Trust":              "BOXBUILD_TRUST=1",
	"InitOptions.Nested":         "--nested",
	"Choice.Overrides":           "--build-arg",
	"CreateOptions.Disk":         "--disk",
	"CreateOptions.NATSURL":      "--nats-url",
	"CreateOptions.Repos":        "--repo",
	"DestroyOptions.Forget":      "--forget",
	"DestroyOptions.DiscardWork": "--discard-work",
	"RunOptions.Clone":           "--clone",
	"PodOptions.Name":            "--name",
	"PodOptions.PullSecret":      "--pull-secret",
	"PodOptions.Secret":          "--secret",
	"PodOptions.Storage":         "--storage",
	"PodOptions.StorageClass":    "--storage-class",
	"EditorOptions.Output":       "--output",
}

// asFlag names a setting for the command line: Limits.Memory=4g is "--memory 4g".
var asFlag fault.Namer = func(s fault.Setting) string {
	flag, known := settings.FlagFor(s.Field)
	if !known {
		flag, known = flagOf[s.Field]
	}
	switch {
	case !known:
		return s.String()
	case s.Value == "", s == fault.Field(s.Field).Is(nil): // A flag such as --no-services stands for nil.
		return flag
	}
	return flag + " " + s.Value
}
