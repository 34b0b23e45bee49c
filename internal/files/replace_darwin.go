package files

import (
	"errors"
	"os"
)

// macOS has no files without a name.

func openUnnamed(_, _ string) (*os.File, error) { return nil, errors.ErrUnsupported }

func linkUnnamed(*os.File, string) error { return errors.ErrUnsupported }
