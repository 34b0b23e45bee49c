package cli

import (
	"regexp"
	"strings"
)

// flagOf has the flag for each field that the messages of runs and sandboxes name.
var flagOf = map[string]string{
	"ApplyOptions.Branch":        "--branch",
	"DiscardOptions.Forget":      "--forget",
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

// fieldName starts a word, so that part of a path or a quoted name is left alone.
var fieldName = regexp.MustCompile(`(^|[\s('])([A-Z]\w+\.[A-Z]\w+)(=?)`)

// withFlags rewords a message for the command line: "Limits.Memory=4g" becomes "--memory 4g".
func withFlags(message string) string {
	message = strings.ReplaceAll(message, " Spec.Services=nil", " --no-services")
	return fieldName.ReplaceAllStringFunc(message, func(match string) string {
		part := fieldName.FindStringSubmatch(match)
		if flag, known := flagOf[part[2]]; known {
			return part[1] + flag + strings.Replace(part[3], "=", " ", 1)
		}
		return match
	})
}
