package apt

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Record is one package in dpkg's status file.
type Record struct {
	Name, Version, Arch string
	// State is the last word of Status: "installed" when all is well.
	State string
}

// ParseStatus lists the packages in dpkg's status file, except those whose
// state is not-installed.
func ParseStatus(status []byte) ([]Record, error) {
	all, err := parsePackages(bytes.NewReader(status), nil)
	if err != nil {
		return nil, fmt.Errorf("dpkg's status file: %w", err)
	}
	var records []Record
	for _, p := range all {
		if p.state() != "not-installed" {
			records = append(records, Record{Name: p.name, Version: p.version, Arch: p.arch, State: p.state()})
		}
	}
	return records, nil
}

func (p *pkg) state() string { return p.status[strings.LastIndexByte(p.status, ' ')+1:] }

// parseInstalled lists the packages of a status file that can meet a dependency.
func parseInstalled(status []byte) ([]*pkg, error) {
	all, err := parsePackages(bytes.NewReader(status), nil)
	if err != nil {
		return nil, fmt.Errorf("the base image's dpkg status file: %w", err)
	}
	return slices.DeleteFunc(all, func(p *pkg) bool {
		return p.state() != "installed" && !strings.HasPrefix(p.state(), "triggers-")
	}), nil
}
