package main

import (
	"testing"

	"boxbuild/build/buildtest"
)

func TestPins(t *testing.T) { buildtest.NoDrift(t, declaration(), lockPath) }
