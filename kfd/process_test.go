package kfd_test

import (
	"testing"
	"testing/fstest"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/kfd"
)

func TestAProcessHoldsTheMemoryOfAllItsContexts(t *testing.T) {
	const proc = "sys/class/kfd/kfd/proc/"
	machine := fstest.MapFS{
		proc + "7/vram_11":           {Data: []byte("100\n")},
		proc + "7/context_0/vram_11": {Data: []byte("20\n")},
		proc + "7/context_1/vram_11": {Data: []byte("3\n")},
		proc + "7/context_1/vram_12": {Data: []byte("5\n")},
		proc + "7/sdma_11":           {Data: []byte("9\n")},
	}
	want := []kfd.Process{{PID: 7, VRAM: map[int]int64{11: 123, 12: 5}}}
	testenv.Equal(t, "processes", testenv.Must(kfd.Processes(machine)), want)
}
