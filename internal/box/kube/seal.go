package kube

import _ "embed"

//go:embed seal.py
var sealProgram string

// python is the command that runs a program with the box's interpreter.
func python(program string, args ...string) []string {
	return append([]string{"/usr/bin/python3", "-IS", "-c", program}, args...)
}

// sealed is a command without a network. Every process of a task is, since one can take over another.
func sealed(command ...string) []string { return python(sealProgram, command...) }
