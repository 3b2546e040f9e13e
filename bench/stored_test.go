package bench

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// pushImages is a script that pushes the tree $1 as the image $3:base, and with the tree $2 on top as $3:app.
const pushImages = `cd "$0"
	umoci init --layout oci
	umoci new --image oci:base
	umoci insert --image oci:base "$1" /
	umoci insert --image oci:base --tag app "$2" /app
	for tag in base app; do
		skopeo --insecure-policy copy -q --dest-tls-verify=false oci:oci:$tag "$3:$tag"
	done
	rm -r oci`

func BenchmarkStored(b *testing.B) {
	registry := testenv.StartRegistry(b)
	repository := "docker://" + registry.Address + "/rocm"
	app := specimen.Tree{"librocrand.so": specimen.Read(b, specimen.Sample("libplain22.so"))}.Dir(b)
	testenv.Run(b, "sh", "-ec", pushImages, b.TempDir(), testenv.Corpus(b, "sid"), app, repository)

	store := b.TempDir() + "/store"
	b.Setenv(testenv.CacheVariable, store)
	emptyStore := "rm -rf " + store
	checkBase := gpuAgent(b, "check --gpu gfx1100 "+repository+":base")
	checkApp := gpuAgent(b, "check --gpu gfx1100 "+repository+":app")

	printHeader("An image of the `sid` set in a registry", "Task", "Time", "Peak memory", "Fetched", "Faster by")
	var first time.Duration
	row := func(title, prepare, command string) {
		took := timer{prepare: prepare}.medians(b, command)[0]
		first = cmp.Or(first, took)
		testenv.Run(b, "sh", "-ec", prepare)
		registry.Downloads(b)
		memory := peakMiB(b, command)
		printRow(title, took, formatMiB(memory), describeDownloads(registry.Downloads(b)), formatRatio(first, took))
	}
	row("The first time", emptyStore, checkBase)
	row("Again, for another GPU", "", gpuAgent(b, "check --gpu gfx90a "+repository+":base"))

	testenv.Run(b, "cp", "-r", store, store+".base")
	row("Rebuilt with one more layer", inShell(fmt.Sprintf("%s; cp -r %s.base %[2]s", emptyStore, store)), checkApp)

	row("`attach`, with the facts stored", "", gpuAgent(b, "attach "+repository+":app"))
	row("With attached facts, on a new machine", emptyStore, checkApp)
}

func describeDownloads(downloads []testenv.Download) string {
	var total int64
	for _, download := range downloads {
		total += download.Bytes
	}
	return fmt.Sprintf("%.0f kB in %d parts", float64(total)/1000, len(downloads))
}
