//go:build !relock

package pins

// A pin that differs from its lock stops the compiler here, with the advice in
// the message. The relock tag lifts the guard, so that `make pins` can run.
//
// Constants have no conditional, but max(a, b+" ") is a exactly when a sorts
// after b, and a map literal may not hold one key twice. Each pin takes two
// lines, one for each direction.
const (
	opencodeAdvice = "run `make pins`: OPENCODE_VERSION was changed to or from "
	harnessAdvice  = "run `make pins`: HARNESS_REF was changed to or from "

	opencodeNow, opencodeThen = opencodeAdvice + opencodeVersion, opencodeAdvice + lockedOpencodeVersion
	harnessNow, harnessThen   = harnessAdvice + harnessRef, harnessAdvice + lockedHarnessRef
)

var _ = map[OpencodeVersion]bool{opencodeNow: true, max(opencodeNow, opencodeThen+" "): true}  // run `make pins`
var _ = map[OpencodeVersion]bool{opencodeThen: true, max(opencodeThen, opencodeNow+" "): true} // run `make pins`

var _ = map[HarnessRef]bool{harnessNow: true, max(harnessNow, harnessThen+" "): true}  // run `make pins`
var _ = map[HarnessRef]bool{harnessThen: true, max(harnessThen, harnessNow+" "): true} // run `make pins`
