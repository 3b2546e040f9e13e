package gpuagent

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestOurEnvironmentIsForThisMachineOnly(t *testing.T) {
	t.Setenv("HSA_XNACK", "1")
	paths := []string{specimen.Sample("libplain22.so")}
	here := testenv.Must(Inspect(t.Context(), paths))
	elsewhere := testenv.Must(Inspect(t.Context(), paths, ForAnotherMachine()))
	testenv.Equal(t, "here", here.Env["HSA_XNACK"], "1")
	testenv.Equal(t, "elsewhere", elsewhere.Env["HSA_XNACK"], "")
}

func TestBeingStoppedIsNoWrongCall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Inspect(ctx, []string{specimen.Sample("libplain22.so")})
	if !errors.Is(err, context.Canceled) || call.IsWrong(err) {
		t.Errorf("got %#v, want context.Canceled", err)
	}
}

func TestVariablesAreTakenAsTheyAre(t *testing.T) {
	paths := []string{specimen.Sample("libplain22.so")}
	variables := WithEnv("HSA_XNACK=0", "HSA_XNACK=1", "NOTE=a,HSA_XNACK=0", "HSA_XNAK=2")
	stack := testenv.Must(Inspect(t.Context(), paths, ForAnotherMachine(), Option{}, variables))
	want := map[string]string{"HSA_XNACK": "1", "NOTE": "a,HSA_XNACK=0", "HSA_XNAK": "2"}
	testenv.Equal(t, "the environment", stack.Env, want)

	if _, err := Inspect(t.Context(), paths, WithEnv("HSA_XNACK")); !errors.Is(err, ErrInvalidArgument) {
		t.Errorf("a name without a value gives %v, want ErrInvalidArgument", err)
	}
}

func TestCheckSharesItsArgumentsAndChangesNeither(t *testing.T) {
	paths := []string{specimen.Sample("libplain15_v4.so"), specimen.Sample("libplain22.so")}
	stack := testenv.Must(Inspect(t.Context(), paths, ForAnotherMachine(), WithEnv("HSA_XNACK=0")))
	machine := testenv.Must(ParseMachine("gfx1031,gfx90a")) // it fails on one, so cures are tried too
	before := string(testenv.Must(json.Marshal([]any{machine, stack})))

	var checks sync.WaitGroup
	for range 4 {
		checks.Go(func() { testenv.Equal(t, "the first GPU", Check(machine, stack).GPUs[0].Verdict, "fails") })
	}
	checks.Wait()
	testenv.Equal(t, "the arguments", string(testenv.Must(json.Marshal([]any{machine, stack}))), before)
}
