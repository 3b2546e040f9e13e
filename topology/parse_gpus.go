package topology

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/isa"
)

// ParseGPUs returns a machine with the GPUs in a comma-separated list of target ids and products,
// such as "gfx90a:xnack+" or "RX 7900 XTX, gfx1036". Features left out take the usual default.
// KFD node 0 is the machine's one CPU.
func ParseGPUs(list string) (*Host, error) {
	if strings.Contains(list, ";") {
		const remedy = phrase.OneMachineEach + ", or use commas for several GPUs in one"
		return nil, fmt.Errorf("%q has a semicolon: %s", list, remedy)
	}
	var gpus []GPU
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		g, err := parseGPU(item)
		if err != nil {
			return nil, err
		}
		if g.Processor().HasSRAMECC() {
			g.Target.SRAMECC = cmp.Or(g.Target.SRAMECC, isa.On)
		}
		g.Retry = retryFor(g.Target.Processor, "")
		gpus = append(gpus, g)
	}
	if len(gpus) == 0 {
		return nil, errors.New("no GPU is named: give a target such as gfx90a, or a product such as mi300x")
	}
	return hostWith(gpus)
}

// Describe returns a machine with one GPU for each target. Features left out are not known.
func Describe(targets ...isa.Target) (*Host, error) {
	gpus := make([]GPU, len(targets))
	for i, target := range targets {
		g := GPU{Target: target, Integrated: integratedByProcessor(target.Processor)}
		if !g.Processor().HasXNACK() {
			g.Retry = retryFor(target.Processor, "")
		}
		gpus[i] = g
	}
	return hostWith(gpus)
}

// hostWith completes GPUs that were named, not discovered, as a kernel would list them. If any of
// them states xnack, that overrules the Retry of all.
func hostWith(gpus []GPU) (*Host, error) {
	xnack, err := statedXNACK(gpus)
	if err != nil {
		return nil, err
	}
	for i := range gpus {
		g := &gpus[i]
		node := i + 1 // after the CPU
		g.RuntimeNode = node
		g.UUIDWithheld = true
		g.WavefrontSize = g.defaultWavefrontSize()
		if xnack != isa.Unset {
			g.Retry = retryThatGives(xnack, g.Target.Processor)
		}
		if kfdSupportOf(g.Target.Processor) == neverSupported {
			g.State = NoKFD
			g.Reason = unsupportedReason
		} else {
			g.State = Ready
			g.KFDNode = new(node)
		}
	}
	host := &Host{GPUs: gpus}
	host.setXNACK()
	return host, nil
}

// statedXNACK returns the one setting of xnack that the GPUs' targets give, if any.
func statedXNACK(gpus []GPU) (isa.Feature, error) {
	xnack := isa.Unset
	for i := range gpus {
		stated := gpus[i].Target.XNACK
		if stated == isa.Unset {
			continue
		}
		if xnack != isa.Unset && stated != xnack {
			return isa.Unset, errors.New("xnack+ and xnack- cannot be mixed: the GPUs of a machine share one mode")
		}
		xnack = stated
	}
	return xnack, nil
}

// retryThatGives returns a Retry under which a process gets xnack on, or off, by default.
func retryThatGives(xnack isa.Feature, processor string) Retry {
	if xnack == isa.On {
		return RetryByDefault
	}
	retry := retryFor(processor, noretryOn)
	if retry == RetryIrrelevant {
		return RetryOnRequest // a machine of GPUs that have no say would get xnack on
	}
	return retry
}

// parseGPU reads a processor or a product, with any features after a colon.
func parseGPU(item string) (GPU, error) {
	name, features, hasFeatures := strings.Cut(item, ":")
	g, err := gpuNamed(name)
	if err != nil {
		return GPU{}, err
	}
	p := g.Processor()
	if isa.IsGeneric(p.Name) {
		return GPU{}, fmt.Errorf("%s is a family of GPUs; name one of them: %s", p.Name, membersOf(p.Name))
	}
	if !hasFeatures {
		return g, nil
	}
	g.Target, err = isa.ParseTarget(p.Name + ":" + features)
	switch {
	case err != nil:
		return GPU{}, err
	case g.Target.SRAMECC != isa.Unset && !p.HasSRAMECC():
		return GPU{}, fmt.Errorf("%s has no sramecc feature: leave it out", p.Name)
	case g.Target.XNACK != isa.Unset && !p.HasXNACK():
		return GPU{}, fmt.Errorf("%s has no xnack feature: leave it out", p.Name)
	}
	return g, nil
}

// gpuNamed returns a GPU for a processor or a product that the tables list.
func gpuNamed(name string) (GPU, error) {
	if target, err := isa.ParseTarget(name); err == nil {
		if _, listed := isa.Lookup(target.Processor); listed {
			return GPU{Target: target, Integrated: integratedByProcessor(target.Processor)}, nil
		}
	}
	return productNamed(strings.TrimSpace(name))
}

// membersOf lists the processors that a generic target covers.
func membersOf(generic string) string {
	var names []string
	for _, p := range isa.Processors() {
		if p.Generic == generic {
			names = append(names, p.Name)
		}
	}
	return strings.Join(names, ", ")
}
