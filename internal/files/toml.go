package files

import (
	"fmt"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// MaxKeys bounds a document, since its decoder compares each key with all before it.
const MaxKeys = 10_000

var errTooManyKeys = fmt.Errorf("it is %w of %d keys", ErrTooLarge, MaxKeys)

// DecodeTOML refuses a document of more than [MaxKeys]. Its other errors may quote the text.
func DecodeTOML(text string, into any) error {
	if err := CheckTOML(text); err != nil {
		return err
	}
	return toml.Unmarshal([]byte(text), into)
}

// CheckTOML applies that limit alone, and leaves other errors to the decoder.
func CheckTOML(text string) error {
	keys := 0
	var count func(*unstable.Node)
	count = func(n *unstable.Node) {
		if n.Kind == unstable.Key || n.Kind == unstable.InlineTable {
			keys++
		}
		for children := n.Children(); keys <= MaxKeys && children.Next(); {
			count(children.Node())
		}
	}
	var parser unstable.Parser
	for parser.Reset([]byte(text)); parser.NextExpression(); {
		count(parser.Expression())
		if keys > MaxKeys {
			return errTooManyKeys
		}
	}
	return nil
}
