package contract

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const rootfs = "../../../llb/rootfs"

func TestTheImagesScriptsKeepTheContract(t *testing.T) {
	for file, words := range map[string][]string{
		Entrypoint:                                    {User, Home, State, Helper, EnvTTYSize, EnvForwardPorts, EnvGate, EnvSignalGroup, TimeZones + "/" + HostZone},
		Helper:                                        {EnvGatewayCA, SendingMark},
		Libexec + "/boxhelper/link.py":                {EnvGatewayCA},
		Libexec + "/trust.sh":                         {HostCertificates, JavaCertificates, EnvGateway},
		Libexec + "/boxhelper/service.py":             {State},
		Notes:                                         nil,
		Libexec + "/notes.sh":                         {RunNotes, EnvAdded, EnvPrivate, EnvNetwork},
		Libexec + "/tools-path.sh":                    {UserBin, EnvPrivate, EnvNPMRegistry},
		Libexec + "/project-path.sh":                  {EnvVenvs},
		Libexec + "/projectenv/venvs.py":              {EnvVenvs},
		Libexec + "/private/rm":                       {PrivateSlots},
		Libexec + "/yarn_registry.js":                 {RegistrySettings + "/" + YarnSettings},
		Libexec + "/yarn_private.js":                  {EnvPrivate},
		"/etc/mavenrc":                                {RegistrySettings + "/" + MavenSettings},
		AllowlistNotes:                                nil,
		"/usr/local/bin/git":                          {GitView, GitLibrary},
		GitHelpers + "/check.py":                      {GitView},
		GitHelpers + "/copy-hidden":                   {GitView},
		GitHelpers + "/global-config.sh":              {GitView, EnvGitName, EnvGitEmail},
		"/etc/ssh/ssh_config.d/boxbuild-network.conf": {EnvNetwork},
	} {
		script, err := os.ReadFile(rootfs + file)
		require.NoError(t, err)
		for _, word := range words {
			assert.Regexp(t, regexp.QuoteMeta(word)+`\b`, string(script), file)
		}
	}
}

func TestTheScriptsReadNoVariableOfOursOutsideTheContract(t *testing.T) {
	source, err := os.ReadFile("contract.go")
	require.NoError(t, err)
	personal, err := os.ReadFile("personal.go")
	require.NoError(t, err)
	source = append(source, personal...)
	require.NoError(t, filepath.WalkDir(rootfs, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		script, err := os.ReadFile(file)
		for _, name := range regexp.MustCompile(`BOXBUILD_[A-Z_]+`).FindAllString(string(script), -1) {
			assert.True(t, strings.Contains(string(source), `"`+name+`"`), "%s reads %s", file, name)
		}
		return err
	}))
}

func TestNoMountPointLeadsThroughALink(t *testing.T) {
	links := LinksOf(map[string]string{LabelVersion: "2", LabelHomeFiles: ".codex"})
	for _, c := range []struct{ name, readOnly, kept string }{
		{".claude/skills", SharedLink(".claude") + "/skills", HomeSource + "/.claude/skills"},
		{".claude2", Home + "/.claude2", HomeSource + "/.claude2"},
		{".codex/skills", Home + "/.codex/skills", HomeSource + "/.codex/skills"},
		{".opencode", SharedLink(".opencode"), SharedLink(".opencode")},
	} {
		target := Home + "/" + c.name
		assert.Equal(t, c.readOnly, HomeLayout{Links: links}.MountPoint(target))
		assert.Equal(t, c.kept, HomeLayout{Kept: true, Links: links}.MountPoint(target))
		assert.Equal(t, target, HomeLayout{Links: LinksOf(map[string]string{LabelVersion: "1"})}.MountPoint(target))
	}
}
