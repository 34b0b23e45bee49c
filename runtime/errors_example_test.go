package runtime_test

import (
	"errors"
	"fmt"

	"boxbuild/runtime"
)

func ExampleSettingOf() {
	err := runtime.Spec{Limits: runtime.Limits{Memory: 4}}.Validate()
	fmt.Println(errors.Is(err, runtime.ErrInvalid), runtime.SettingOf(err))
	// Output: true Limits.Memory
}
