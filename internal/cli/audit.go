package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"boxbuild/build"
	"boxbuild/internal/gc"
	"boxbuild/internal/program"
	"boxbuild/internal/project/trust"
	"boxbuild/internal/sarif"
	"boxbuild/internal/text"
)

type auditOptions struct {
	imageFlags
	build.AuditOptions
	failOn           string
	all, json, sarif bool
}

func newAuditCommand(a *app) *cobra.Command {
	var o auditOptions
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "List the known vulnerabilities of the box",
		Long: `Match the lock against OSV's records, with no image and no engine. OSV's archives
are downloaded whole, so no package's name is sent, and are kept for 12 hours.
BOXBUILD_OSV_URL names a mirror of them.

The exit code is 1 for a malicious package, and for a finding that has a fix
and is unrated or at least as grave as --fail-on. It is also 1 if records are
missing. [audit.exceptions] in boxbuild.toml excuses a finding for a time.`,
		Example: `  boxbuild audit
  boxbuild audit --platform linux/amd64,linux/arm64 --sarif >audit.sarif
  boxbuild audit --db ~/osv --offline --fail-on medium`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context(), a) },
	}
	addSomeChoiceFlags(cmd, &o.imageFlags, "file", "box", "platform", "agent")
	flags := cmd.Flags()
	flags.Lookup("platform").Usage = "linux/amd64, linux/arm64 or both with a comma (default: this machine's)"
	flags.StringVar(&o.DB, "db", "", "read OSV's JSON records, or zips of them, from `DIR`")
	flags.BoolVar(&o.offline, "offline", false, "download nothing, and take the cached records however old they are")
	flags.BoolVar(&o.Refresh, "refresh", false, "download the records however new the cached ones are")
	flags.StringVar(&o.failOn, "fail-on", string(build.High), "the least `SEVERITY` that fails: low, medium, high or critical")
	flags.BoolVar(&o.all, "all", false, "list each finding that is otherwise summed up")
	flags.BoolVar(&o.json, "json", false, "print the report as JSON")
	flags.BoolVar(&o.sarif, "sarif", false, "print the report as SARIF 2.1.0")
	cmd.MarkFlagsMutuallyExclusive("json", "sarif")
	completeWith(cmd, "fail-on", "low", "medium", "high", "critical")
	_ = cmd.MarkFlagDirname("db")
	return cmd
}

func (o *auditOptions) run(ctx context.Context, a *app) error {
	gc.SpareMemory()
	choices, err := o.choices()
	if err != nil {
		return err
	}
	o.Choice, o.FailOn = choices[0], build.Severity(strings.ToLower(o.failOn))
	// No record covers a harness, and one from git would have to be fetched.
	o.Harness = ""
	for _, choice := range choices {
		if choice.Platform != "" {
			o.Platforms = append(o.Platforms, choice.Platform)
		}
	}
	p, err := o.project(ctx, a)
	if err != nil {
		return err
	}
	report, err := p.Audit(ctx, o.client(a), o.AuditOptions)
	if err != nil {
		return err
	}
	lockPath := ""
	if p.Path() != "" {
		lockPath = trust.LockPath(p.Path())
	}
	o.nameFile(report)
	switch {
	case o.json:
		err = a.printJSON(report)
	case o.sarif:
		err = a.printJSON(sarif.Of(report, sarif.Options{Version: program.Version(), LockPath: lockPath, All: o.all}))
	default:
		err = (&auditPrinter{AuditReport: report, all: o.all, stock: lockPath == ""}).print(a.stdout)
	}
	if err == nil && !report.OK() {
		return exitCode(exitFailure, nil)
	}
	return err
}

// nameFile makes the commands work on the file that was audited.
func (o *auditOptions) nameFile(report *build.AuditReport) {
	for i := range report.Findings {
		if f := &report.Findings[i]; o.file != "" && f.Command != "" {
			flag := " --file " + text.ShellQuote(o.file)
			f.Command, f.CommandForAll = f.Command+flag, f.CommandForAll+flag
		}
	}
}
