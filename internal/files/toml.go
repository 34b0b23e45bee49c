package files

import (
	"fmt"

	"github.com/pelletier/go-toml/v2/unstable"
)

const maxTOMLKeys = 10_000

// CheckTOML refuses a document with too many keys to decode: the decoder compares each
// with all before it. It leaves other errors to the decoder.
func CheckTOML(text string) error {
	keys := 0
	var count func(*unstable.Node)
	count = func(n *unstable.Node) {
		if n.Kind == unstable.Key || n.Kind == unstable.InlineTable {
			keys++
		}
		for children := n.Children(); keys <= maxTOMLKeys && children.Next(); {
			count(children.Node())
		}
	}
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		count(parser.Expression())
		if keys > maxTOMLKeys {
			return fmt.Errorf("it is %w of %d keys", ErrTooLarge, maxTOMLKeys)
		}
	}
	return nil
}
