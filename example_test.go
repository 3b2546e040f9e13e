package gpuagent_test

import (
	"context"
	"fmt"
	"log"

	gpuagent "github.com/gpu-agent/gpu-agent"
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

// A program can ask about itself before it starts any work on a GPU.
func ExampleDiscover() {
	ctx := context.Background()
	machine, err := gpuagent.Discover(ctx)
	if err != nil {
		log.Fatal(err)
	}
	stack, err := gpuagent.Inspect(ctx, []string{"./libkernels.so"})
	if err != nil {
		log.Fatal(err)
	}
	if report := gpuagent.Check(machine, stack); !report.Verdict.OK() {
		log.Fatalf("%s: %v", report.Verdict, report.Blockers())
	}
}

// A report says what blocks the software, and what cures it.
func ExampleCheck() {
	machine, err := gpuagent.ReadMachine("testdata/sysfs/rx6700xt.snapshot")
	if err != nil {
		log.Fatal(err)
	}
	stack, err := gpuagent.Inspect(context.Background(), []string{"testdata/code/libplain15_v4.so"},
		gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4"))
	if err != nil {
		log.Fatal(err)
	}
	report := gpuagent.Check(machine, stack)
	fmt.Println(report.Verdict, report.Blockers())
	for _, advice := range report.Advice {
		for _, command := range advice.Commands() {
			fmt.Println(command)
		}
	}
	// Output:
	// fails [plain15_v4]
	// export HSA_OVERRIDE_GFX_VERSION=10.3.0
}
