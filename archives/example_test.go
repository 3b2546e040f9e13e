package archives_test

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/archives"
)

// Will a wheel load on an MI300X?
func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	wheel := filepath.Join(dir, "kernels-1.0-py3-none-linux_x86_64.whl")
	if err := writeWheel(wheel, "../testdata/code/libplain22.so"); err != nil {
		log.Fatal(err)
	}

	stack, err := gpuagent.Inspect(context.Background(), []string{wheel},
		archives.Read(archives.WithoutCache()), gpuagent.ForAnotherMachine(), gpuagent.WithRuntime("6.4"))
	if err != nil {
		log.Fatal(err)
	}
	machine, err := gpuagent.ParseMachine("mi300x")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(gpuagent.Check(machine, stack).Verdict)

	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	// Output: loads
}

// writeWheel packs one library. A wheel is a zip file.
func writeWheel(wheel, library string) error {
	code, err := os.ReadFile(library)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	writer := zip.NewWriter(&packed)
	if err := writer.AddFS(fstest.MapFS{"kernels/libkernels.so": {Data: code}}); err != nil {
		return err
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return os.WriteFile(wheel, packed.Bytes(), 0o644)
}

// An image is read once, through a mirror, and judged for several GPUs.
func ExampleRead() {
	images := archives.Read(archives.WithMirror("registry.example", "mirror.example"))
	stack, err := gpuagent.Inspect(context.Background(), []string{"docker://registry.example/team/train:1.4"},
		images, gpuagent.ForAnotherMachine(), gpuagent.WithPlatform("linux/amd64"))
	if err != nil {
		log.Fatal(err)
	}
	for _, problem := range stack.Problems {
		if problem.Transient {
			log.Fatalf("try again later: %s", problem.Message)
		}
	}
	for _, gpus := range []string{"mi210", "mi300x"} {
		machine, err := gpuagent.ParseMachine(gpus)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(gpus, gpuagent.Check(machine, stack).Verdict)
	}
}
