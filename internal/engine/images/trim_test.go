package images

import (
	"fmt"
	"testing"
	"time"

	"github.com/opencontainers/go-digest"
	"github.com/stretchr/testify/assert"
)

func TestSurplus(t *testing.T) {
	now := time.Now()
	tagged := func(ref string, age time.Duration) Image { return Image{Ref: ref, Found: Found{Tagged: now.Add(-age)}} }
	underWay, abandoned := LoadingRef(digest.FromString("a")), LoadingRef(digest.FromString("b"))
	images := []Image{tagged(underWay, time.Minute), tagged(abandoned, 2*time.Hour)}
	for i := range keepGateways + 1 {
		images = append(images, Image{Ref: fmt.Sprint("gateway", i), gateway: true})
	}
	for i := range keep + 3 {
		images = append(images, tagged(fmt.Sprint("image", i), time.Duration(3+i)*time.Hour))
	}
	assert.Equal(t, []string{abandoned, "gateway5", "image20", "image22"}, surplus(images, "image21", now))
}
