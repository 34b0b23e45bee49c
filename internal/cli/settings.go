package cli

import (
	"boxbuild/internal/fault"
	"boxbuild/internal/settings"
)

// flagOf has the flag for each field that a message names, but for the run settings, which have their own table.
var flagOf = map[string]string{
	"ApplyOptions.Branch":        "--branch",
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
	"Choice.Overrides":           "--build-arg",
	"Choice.Platform":            "--platform",
	"CopyOptions.FollowLink":     "--follow-link",
	"CopyOptions.Overwrite":      "--overwrite",
	"CreateOptions.Disk":         "--disk",
	"CreateOptions.NATSURL":      "--nats-url",
	"CreateOptions.Repos":        "--repo",
	"DestroyOptions.DiscardWork": "--discard-work",
	"DestroyOptions.Forget":      "--forget",
	"DiscardOptions.Forget":      "--forget",
	"EditorOptions.Accept":       "--accept",
	"EditorOptions.Output":       "--output",
	"ExecOptions.Timeout":        "--timeout",
	"ImageOptions.NoGateway":     "--no-gateway",
	"InitOptions.Nested":         "--nested",
	"Options.File":               "--file",
	"AuditOptions.DB":            "--db",
	"AuditOptions.FailOn":        "--fail-on",
	"AuditOptions.Refresh":       "--refresh",
	"Options.Offline":            "--offline",
	"Options.Trust":              "BOXBUILD_TRUST=1",
	"PodOptions.Accept":          "--accept",
	"PodOptions.Clone":           "--clone",
	"PodOptions.GatewayImage":    "--gateway-image",
	"PodOptions.Name":            "--name",
	"PodOptions.PullSecret":      "--pull-secret",
	"PodOptions.Secret":          "--secret",
	"PodOptions.Storage":         "--storage",
	"PodOptions.StorageClass":    "--storage-class",
	"RunOptions.Clone":           "--clone",
	"SendOptions.Context":        "--context",
	"SendOptions.Namespace":      "--namespace",
	"StartOptions.EnvFiles":      "--env-file",
	"StartOptions.NoSetup":       "--no-setup",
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
