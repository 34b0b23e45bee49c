package container

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheForwarderTakesOnlyFreeTCPPorts(t *testing.T) {
	moved, routes := throughForwarder([]Port{{Host: 1, Box: 80}, {Host: 2, Box: 80}, {Host: 3, Box: 80, UDP: true}, {Host: 4, Box: 31300}})
	assert.Equal(t, []Port{{Host: 1, Box: 31301}, {Host: 2, Box: 31301}, {Host: 3, Box: 80, UDP: true}, {Host: 4, Box: 31302}}, moved)
	assert.Equal(t, []string{"31301=80", "31302=31300"}, routes)

	var many []Port
	for port := range uint16(maxForwarded + 1) {
		many = append(many, Port{Host: port + 1, Box: port + 1})
	}
	moved, routes = throughForwarder(many)
	assert.Len(t, routes, maxForwarded)
	assert.Equal(t, many[maxForwarded], moved[maxForwarded], "the rest are published directly")
}
