package helper

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

const (
	// ServicesTimeout is how long the services may take to answer.
	ServicesTimeout = 2 * time.Minute
	// ServiceGrace is a little over the time that the helper gives a server to stop.
	ServiceGrace = 25 * time.Second
)

// A Probe says how to tell that a service answers.
type Probe struct {
	Port int
	// Send is a greeting that the server has to answer. With none, a connection is enough.
	Send string
	// Busy is part of the answer of a server that is still starting.
	Busy string
}

func probeArgs(probes []Probe) []string {
	args := []string{seconds(ServicesTimeout)}
	for _, p := range probes {
		args = append(args, fmt.Sprintf("%d:%x:%x", p.Port, p.Send, p.Busy))
	}
	return args
}

// OpenForServices waits, in the box, for each service in turn, and then meets Gate.Services.
// It exits with 1, and writes no error, if one does not answer in time.
func (c Commands) OpenForServices(probes []Probe) []string {
	return append(c.verb("open-for-services", servicesFile), probeArgs(probes)...)
}

// ServicesAnswered counts them in the output of [Commands.OpenForServices].
func ServicesAnswered(stdout []byte) int { return bytes.Count(stdout, []byte("ready\n")) }

// AwaitServices ends once each service answers. It is for an export, which has no gate.
func AwaitServices(probes []Probe) []string { return verb("await-services", probeArgs(probes)...) }

// A Server is a service that runs from the box's image.
type Server struct {
	Command []string
	// Stop is the number on Linux of the signal that ends it cleanly.
	Stop int
	// A preset has a package, and scripts that print its version and fill a new data folder.
	Package, ShowVersion, Setup string
}

func (s Server) args() []string {
	return append([]string{strconv.Itoa(s.Stop), s.Package, s.ShowVersion, s.Setup}, s.Command...)
}

// Serve runs a server for as long as the box lives whose network it shares.
func (c Commands) Serve(s Server) []string {
	return append(c.verb("serve"), s.args()...)
}

// RunServer runs a server until it is told to stop. It is for an export.
func RunServer(s Server) []string { return verb("run", s.args()...) }

// Keep is the first process beside a server from another image. When the box ends, it
// sends that server the signal with the number stop.
func (c Commands) Keep(stop int) []string {
	return append(c.verb("keep"), strconv.Itoa(stop))
}
