package fleet_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/codeobj/parse"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/health"
	"github.com/gpu-agent/gpu-agent/internal/nodelabel"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/software"
	"github.com/gpu-agent/gpu-agent/topology"
)

func component(rt *software.Runtime, targets ...string) *software.Component {
	data := specimen.Lib("", targets...)
	code := testenv.Must(parse.Read(strings.NewReader(data), int64(len(data)), parse.Options{}))
	return &software.Component{Name: "k", Runtime: rt, Code: code}
}

// library returns a component with a name, under ROCm 6.4.
func library(name string, targets ...string) *software.Component {
	c := component(software.Stock(604), targets...)
	c.Name = name
	return c
}

func stackOf(components ...*software.Component) *software.Stack {
	return &software.Stack{Components: components}
}

func machine(name, gpus string) *compat.Machine {
	return &compat.Machine{Name: name, Host: testenv.Must(topology.ParseGPUs(gpus))}
}

func ExamplePlace() {
	stack := stackOf(library("k", "gfx90a:xnack-", "gfx12-generic"))
	fmt.Println(fleet.Place(stack, nil, false).Constraint(nil))
	// Output: (amd_gfx90a&amd_xnack_off)|amd_gfx1200|amd_gfx1201
}

var processors = []string{
	"gfx803", "gfx900", "gfx906", "gfx90a", "gfx90c", "gfx942", "gfx950",
	"gfx1010", "gfx1030", "gfx1036", "gfx1100", "gfx1103", "gfx1201",
}

func randomTarget(r *rand.Rand, name string, features ...isa.Feature) isa.Target {
	p, _ := isa.Lookup(name)
	t := isa.Target{Processor: name}
	if p.HasSRAMECC() {
		t.SRAMECC = features[r.IntN(len(features))]
	}
	if p.HasXNACK() {
		t.XNACK = features[r.IntN(len(features))]
	}
	return t
}

func randomMachine(r *rand.Rand) *compat.Machine {
	var targets []isa.Target
	xnack := []isa.Feature{isa.Off, isa.Off, isa.On}[r.IntN(3)]
	for _, i := range r.Perm(len(processors))[:1+r.IntN(5)/2] {
		t := randomTarget(r, processors[i], isa.On, isa.On, isa.Off, isa.Unset)
		if p, _ := isa.Lookup(t.Processor); p.HasXNACK() {
			t.XNACK = xnack
		}
		targets = append(targets, slices.Repeat([]isa.Target{t}, 1+r.IntN(2))...)
	}
	return &compat.Machine{Name: fmt.Sprint(targets), Host: testenv.Must(topology.Describe(targets...))}
}

func randomStack(r *rand.Rand, rt *software.Runtime) *software.Stack {
	stack := &software.Stack{}
	for range 1 + r.IntN(2) {
		var targets []string
		for range 3 + r.IntN(25) {
			p, _ := isa.Lookup(processors[r.IntN(len(processors))])
			if r.IntN(6) == 0 && p.Generic != "" {
				p.Name = p.Generic
			}
			targets = append(targets, randomTarget(r, p.Name, isa.Unset, isa.Unset, isa.On, isa.Off).String())
		}
		stack.Components = append(stack.Components, component(rt, targets...))
	}
	return stack
}

// selects applies an affinity as Kubernetes defines it, and a constraint as Slurm does.
func selects(p fleet.Placement, labels nodelabel.Labels) (byAffinity, byConstraint bool) {
	for _, term := range p.Terms {
		met := slices.Contains(term.Targets, labels[nodelabel.KeyTarget])
		for key, value := range term.Labels {
			met = met && labels[key] == value
		}
		byAffinity = byAffinity || met
	}
	features := labels.SlurmFeatures()
	for choice := range strings.SplitSeq(p.Constraint(nil), "|") {
		met := true
		for feature := range strings.SplitSeq(strings.Trim(choice, "()"), "&") {
			met = met && slices.Contains(features, feature)
		}
		byConstraint = byConstraint || met
	}
	return byAffinity, byConstraint
}

func TestPlacementAndCheckNeverDisagree(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	selected, mixed := 0, 0
	for range 150 {
		rt := testenv.Must(software.ParseRuntime([]string{"5.7+stepping", "6.2", "6.4", "7.2", "10.3"}[r.IntN(5)]))
		stack := randomStack(r, rt)
		machines := make([]*compat.Machine, 25)
		for i := range machines {
			machines[i] = randomMachine(r)
		}
		p := fleet.Place(stack, machines, false)
		for i, result := range fleet.Check(machines, stack) {
			m := machines[i]
			labels := nodelabel.NewState(m.Host, nil, nil, health.OfTopology(m.Host)).Labels(false)
			want := result.EveryGPU().OK()
			byAffinity, byConstraint := selects(p, labels)
			byLabels := compat.Judge(nodelabel.Machine("", labels, nil), stack).EveryGPU().OK()
			if byAffinity != want || byConstraint != want || byLabels != want {
				t.Errorf("%s under %s: check says %s; affinity %v, constraint %v, by labels %v\n%s",
					m.Name, rt, result.EveryGPU(), byAffinity, byConstraint, byLabels, p.Constraint(nil))
			}
			if want {
				selected++
				mixed += strings.Count(labels[nodelabel.KeyTarget], "_")
			}
		}
		if a, b := selects(p, nil); a || b {
			t.Error("a node without labels is selected")
		}
	}
	if selected < 500 || mixed < 100 {
		t.Errorf("the draws selected only %d nodes, %d of them mixed", selected, mixed)
	}
}

func FuzzNodeLabels(f *testing.F) {
	f.Add("gfx90a_gfx1036", "on", "off")
	stack := stackOf(library("k", "gfx90a"))
	f.Fuzz(func(t *testing.T, target, sramecc, xnack string) {
		m := nodelabel.Machine("n", map[string]string{
			nodelabel.KeyTarget:  target,
			nodelabel.KeySRAMECC: sramecc,
			nodelabel.KeyXNACK:   xnack,
			nodelabel.KeyState:   "ready",
		}, nil)
		fleet.Place(stack, []*compat.Machine{m}, false)
		if compat.Check(m, stack).EveryGPU().OK() && !strings.Contains(strings.ToLower(target), "gfx90a") {
			t.Errorf("gfx90a code loads on %q", target)
		}
	})
}
