package nodelabel_test

import (
	"slices"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestMachinesFromTheClassAndTheCounts(t *testing.T) {
	const eccOn, eccOff = "gfx90a:sramecc+:xnack-", "gfx90a:sramecc-:xnack-"
	const several = "gfx90a.ecc-on.xnack-off.multi"
	const mixed = "gfx90a.ecc-on_gfx90a.ecc-off.xnack-off.multi"
	var machines nodelabel.Machines // One for all cases shows that none gets the Host of another.
	for name, c := range map[string]struct {
		class, count string
		want         []string
	}{
		"one":             {class: "gfx90a.ecc-on.xnack-off", count: "1", want: []string{eccOn}},
		"four":            {class: several, count: "4", want: slices.Repeat([]string{eccOn}, 4)},
		"eight":           {class: several, count: "8", want: slices.Repeat([]string{eccOn}, 8)},
		"an absurd count": {class: several, count: "99999999999", want: []string{eccOn, eccOn}},
		"mixed sramecc":   {class: mixed, count: "4", want: []string{eccOn, eccOff}},
		"no class":        {count: "4", want: []string{"gfx90a:xnack-"}},
		"a newer class":   {class: "gfx90a.novel", count: "4", want: []string{"gfx90a:xnack-"}},
	} {
		machine := machines.Of("n", map[string]string{
			"gpu-agent/target":       "gfx90a",
			"gpu-agent/xnack":        "off",
			"gpu-agent/class":        c.class,
			"gpu-agent/count.gfx90a": c.count,
		}, nil)
		var got []string
		for _, gpu := range machine.Host.GPUs {
			got = append(got, gpu.Target.String())
		}
		testenv.Equal(t, name, got, c.want)
	}
}
