package pins

const (
	lockedOpencodeVersion OpencodeVersion = "1.18.34"
	lockedHarnessRef      HarnessRef      = "2795f1603c1f94148d310b33e75d8e3f6e79222e"
)

func lockedDeclaration() Declaration { return Declaration{} }

var (
	lockedBusybox, lockedDebs []entry[Deb]
	lockedDevtools, lockedPip []entry[Wheel]
	lockedStacks              map[string][]entry[Wheel]
	lockedOpencode            []entry[Opencode]
	lockedHarness             []entry[Harness]
)
