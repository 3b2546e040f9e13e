package gpuagent_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"path"
	"strings"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/software"
)

// Will a library load on an MI300X?
func Example() {
	machine, err := gpuagent.ParseMachine("mi300x")
	if err != nil {
		log.Fatal(err)
	}
	stack, err := gpuagent.Inspect(context.Background(), []string{"testdata/code/libplain22.so"},
		gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(gpuagent.Check(machine, stack).Verdict)
	// Output: loads
}

// A model server asks about its backend before it loads a model, and stops with the cause. It stops only
// for "fails": a verdict of "unknown" is no reason to refuse what may work.
func Example_server() {
	ctx := context.Background()
	// A recorded machine makes the output the same everywhere. A server calls gpuagent.Discover(ctx),
	// and gives Inspect no options.
	machine, err := gpuagent.ReadMachine("testdata/sysfs/rx6700xt.snapshot")
	if err != nil {
		log.Fatal(err)
	}
	backend, err := gpuagent.Inspect(ctx, []string{"testdata/code/libplain15_v4.so"},
		gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4"))
	if err != nil {
		log.Fatal(err)
	}

	report := gpuagent.Check(machine, backend)
	if report.Verdict != compat.Fails {
		fmt.Println("starting")
		return
	}
	for _, gpu := range report.GPUs {
		for _, finding := range gpu.Findings {
			fmt.Println(path.Base(finding.Path), gpu.Target, finding.Code)
		}
	}
	for _, finding := range report.Findings {
		fmt.Println(finding.Code, finding.Message)
	}
	for _, advice := range report.Advice {
		if advice.Easiest {
			fmt.Println("try:", strings.Join(advice.Commands(), "; "))
		}
	}
	// Output:
	// libplain15_v4.so gfx1031 no-code-for-target
	// try: export HSA_OVERRIDE_GFX_VERSION=10.3.0
}

// A scheduler reads a job's software once, and judges it once for each kind of node. With package
// archives, the path can be an image.
func Example_scheduler() {
	nodes := []struct{ name, gpus string }{
		{"node-1", "mi300x"},
		{"node-2", "gfx1030"},
		{"node-3", "mi300x"},
	}
	stack, err := gpuagent.Inspect(context.Background(), []string{"testdata/code/libplain22.so"},
		gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4"))
	if err != nil {
		log.Fatal(err)
	}

	verdicts := map[compat.Key]compat.Verdict{}
	for _, node := range nodes {
		machine, err := gpuagent.ParseMachine(node.gpus)
		if err != nil {
			log.Fatal(err)
		}
		kind := machine.Key()
		if _, isJudged := verdicts[kind]; !isJudged {
			// The job may be given any of the node's GPUs.
			verdicts[kind] = gpuagent.Check(machine, stack).EveryGPU()
		}
		fmt.Println(node.name, verdicts[kind])
	}
	fmt.Println(len(verdicts), "kinds were judged")
	// Output:
	// node-1 loads
	// node-2 fails
	// node-3 loads
	// 2 kinds were judged
}

// Which GPUs can this process use?
func ExampleDiscover() {
	machine, err := gpuagent.Discover(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	if machine.Err != nil {
		fmt.Println("there may be more GPUs:", machine.Err)
	}
	for i, gpu := range machine.Host.GPUs {
		whyNot := cmp.Or(machine.Withheld[i], machine.Denied[i], gpu.Reason)
		fmt.Println(gpu.PCI, gpu.Target, cmp.Or(whyNot, "usable"))
	}
}

func ExampleParseMachine() {
	machine, err := gpuagent.ParseMachine("RX 7900 XTX, gfx90a:xnack+")
	if err != nil {
		log.Fatal(err)
	}
	for _, gpu := range machine.Host.GPUs {
		fmt.Println(gpu.Target)
	}
	// Output:
	// gfx1100
	// gfx90a:sramecc+:xnack+
}

// What cannot be read is no error, but a problem of the stack. Here, that is an image, since the option
// of package archives was not given.
func ExampleInspect() {
	stack, err := gpuagent.Inspect(context.Background(), []string{"docker://registry.example/team/train:1.4"})
	if err != nil {
		log.Fatal(err)
	}
	for _, problem := range stack.Problems {
		fmt.Println(problem.Code, problem.Message)
	}
	// Output: unreadable this program does not read archives or images: unpack it and check the folder
}

// A finding's code is for programs, and its message for people.
func ExampleCheck() {
	machine, err := gpuagent.ParseMachine("gfx1030")
	if err != nil {
		log.Fatal(err)
	}
	stack, err := gpuagent.Inspect(context.Background(), []string{"testdata/code/libplain22.so"},
		gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4"))
	if err != nil {
		log.Fatal(err)
	}
	for _, gpu := range gpuagent.Check(machine, stack).GPUs {
		for _, finding := range gpu.Findings {
			if finding.Code == software.CodeNoCodeForTarget {
				fmt.Println("build", path.Base(finding.Path), "for", gpu.Target.Processor)
			}
		}
	}
	// Output: build libplain22.so for gfx1030
}

// A variable of the workload can change the verdict.
func ExampleWithEnv() {
	machine, err := gpuagent.ParseMachine("gfx1031")
	if err != nil {
		log.Fatal(err)
	}
	stack, err := gpuagent.Inspect(context.Background(), []string{"testdata/code/libplain15_v4.so"},
		gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4"), gpuagent.WithEnv("HSA_OVERRIDE_GFX_VERSION=10.3.0"))
	if err != nil {
		log.Fatal(err)
	}
	report := gpuagent.Check(machine, stack)
	fmt.Println(report.Verdict, "as a", report.GPUs[0].SeenAs)
	// Output: loads as a gfx1030
}

func Example_invalidArgument() {
	_, err := gpuagent.Inspect(context.Background(), []string{"."}, gpuagent.WithRuntime("newest"))
	fmt.Println(errors.Is(err, gpuagent.ErrInvalidArgument))
	// Output: true
}
