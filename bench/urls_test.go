package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func BenchmarkURLs(b *testing.B) {
	printHeader("Wheels by URL, from nginx on loopback",
		"Wheel", "Size", "Fetched", "Requests", "gpu-agent", "Peak memory", "curl, and then gpu-agent")
	for _, name := range []string{"hip_quant", "amd_aiter", "cupy_rocm_7_0", "torch"} {
		b.Run(name, func(b *testing.B) { measureWheelByURL(b, name) })
	}
}

func measureWheelByURL(b *testing.B, name string) {
	wheel := testenv.Wheel(b, name)
	size := float64(testenv.Must(os.Stat(wheel)).Size())
	server, sizesLog := testenv.Nginx(b, filepath.Dir(wheel))
	url := "http://" + server + "/" + filepath.Base(wheel)
	scan := gpuAgent(b, "scan --no-cache ")

	testenv.Check(b, os.Truncate(sizesLog, 0))
	memory := peakMiB(b, scan+url)
	answers := strings.Fields(specimen.Read(b, sizesLog))
	fetched := 0.0
	for _, answer := range answers {
		fetched += testenv.Must(strconv.ParseFloat(answer, 64))
	}

	saved := b.TempDir() + "/saved.whl"
	times := timer{}.medians(b, scan+url, inShell("curl -s -o "+saved+" "+url+"; "+scan+saved))
	share := fmt.Sprintf("%.0f%%", 100*fetched/size)
	printRow(name, formatMiB(size/(1<<20)), share, len(answers), times[0], formatMiB(memory), times[1])
}
