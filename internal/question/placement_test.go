package question

import (
	"errors"
	"strings"
	"testing"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func TestNowhereIsNotSaidWhereItIsUnknown(t *testing.T) {
	// ROCm 6.4 takes code for a generic target and 6.0 does not, and this runtime may be either.
	library := specimen.Write(t, t.TempDir()+"/libk.so", specimen.Lib("", "gfx11-generic"))
	stack := testenv.Must(gpuagent.Inspect(t.Context(), []string{library},
		gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4")))
	either := software.Span{From: 600, To: 604}
	stack.Components[0].Runtime = &software.Runtime{HIP: either, ROCr: either, Comgr: either}
	machines := func(gpus string) []*compat.Machine { return []*compat.Machine{testenv.Must(steps.ParseMachine(gpus))} }

	for name, given := range map[string][]*compat.Machine{"any machine": nil, "a gfx1100": machines("gfx1100")} {
		_, err := Place(stack, given, false)
		if err == nil || !strings.HasPrefix(err.Error(), "it is not known to load anywhere") {
			t.Errorf("on %s: got %v", name, err)
		}
	}
	if _, err := Place(stack, machines("gfx90a"), false); !errors.Is(err, ErrLoadsNowhere) {
		t.Errorf("on a gfx90a: got %v", err)
	}
}
