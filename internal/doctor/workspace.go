package doctor

import "boxbuild/internal/box/gitguard"

// examineWorkspace has a finding only for a folder that weakens the guard.
func examineWorkspace(dir string) []Finding {
	if dir == "" || !gitguard.IgnoresCase(dir) {
		return nil
	}
	return []Finding{{"workspace", Warning, dir + " " + gitguard.CaseRisk, gitguard.CaseFix}}
}
