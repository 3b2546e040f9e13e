package question

import (
	"context"
	"testing"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func TestWhichStackIsTheAnswer(t *testing.T) {
	judged := func(name string, verdict compat.Verdict) Judgement {
		return Judgement{Stack: &software.Stack{Name: name}, Verdict: verdict}
	}
	for want, judgements := range map[string][]Judgement{
		"system":   {judged("system", compat.Loads), judged("rocm-5.7", compat.Fails)},
		"python":   {judged("rocm", compat.Loads), judged("ollama", compat.Unknown), judged("python", compat.Fails)},
		"rocm-6.4": {judged("rocm-6.4", compat.Fails), judged("ollama", compat.Fails)},
	} {
		putAnswerFirst(judgements)
		testenv.Equal(t, "the answer", judgements[0].Stack.Name, want)
	}
}

func TestWhoseSoftwareIsMeant(t *testing.T) {
	folder := specimen.Folder(t, specimen.Machine(specimen.MI210))
	type meant struct {
		OurLibraries, OurEnvironment bool
		Root                         string
	}
	artifact := []string{"libk.so"}
	for name, c := range map[string]struct {
		hosts, imagined, paths []string
		want                   meant
	}{
		"no machine":                   {nil, nil, artifact, meant{true, true, ""}},
		"this machine by name":         {[]string{"/"}, nil, artifact, meant{true, false, ""}},
		"this machine and another":     {[]string{"/"}, []string{"mi210"}, artifact, meant{false, false, ""}},
		"another machine":              {[]string{folder}, nil, artifact, meant{false, false, ""}},
		"what is installed on another": {[]string{folder}, nil, nil, meant{false, false, folder}},
		"an imagined machine":          {nil, []string{"mi210"}, artifact, meant{false, false, ""}},
	} {
		var fleet Fleet
		for _, host := range c.hosts {
			fleet.AddHost(host)
		}
		for _, gpus := range c.imagined {
			fleet.AddImagined(gpus)
		}
		settings := testenv.Must(call.New())
		testenv.Check(t, fleet.locateSoftware(settings, c.paths))
		got := meant{!settings.IgnoreHostLibraries, len(settings.Inherited) > 0, settings.Root}
		testenv.Equal(t, name, got, c.want)
	}
}

func TestAClusterWithoutGPUsIsNoAnswer(t *testing.T) {
	var fleet Fleet
	fleet.AddListed(func(context.Context, func(*compat.Machine)) error { return nil })
	judgements, err := fleet.Check(t.Context(), []string{specimen.Sample("libplain22.so")})
	if err == nil || call.IsWrong(err) {
		t.Errorf("got %v and %#v, want an error that is no wrong call", judgements, err)
	}
}

func TestWithoutASystemTheWorstInstallationIsTheAnswer(t *testing.T) {
	root := specimen.ROCm("opt/rocm-6.3.1/lib", "6.3", "gfx90a").
		With(specimen.ROCm("opt/rocm-6.4.1/lib", "6.4", "gfx942")).
		Dir(t)
	for gpu, want := range map[string]string{"gfx90a": "rocm-6.4.1", "gfx942": "rocm-6.3.1"} {
		var fleet Fleet
		fleet.AddImagined(gpu)
		answer := testenv.Must(fleet.Check(t.Context(), nil, gpuagent.WithRoot(root)))[0]
		testenv.Equal(t, "the answer on "+gpu, answer.Stack.Name, want)
	}
}

func TestTheActiveEnvironmentIsTheAnswer(t *testing.T) {
	judgements := []Judgement{
		{Stack: &software.Stack{Name: software.Environment}, Verdict: compat.Loads},
		{Stack: &software.Stack{Name: software.System}, Verdict: compat.Fails},
	}
	putAnswerFirst(judgements)
	testenv.Equal(t, "the answer", judgements[0].Stack.Name, software.Environment)
}
