package gpuagent

import (
	"context"
	"errors"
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
