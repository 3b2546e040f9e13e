package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

var archiveTasks = []peerTask{
	{name: "image", title: "`check` an image of the `sid` set", peer: "tar", setUp: checkImage},
	{name: "wheel", title: "`check` a wheel of the `debian13` set", peer: "unzip", setUp: checkWheel},
	{name: "deb", title: "`check` rocSPARSE's .deb (xz)", peer: "dpkg-deb", setUp: checkDeb},
}

func BenchmarkArchives(b *testing.B) {
	printPeerTable(b, "Archives, beside unpacking them and running llvm-readobj", archiveTasks)
}

// besideUnpacking sets a command of ours beside one that unpacks the archive into the folder out,
// followed by llvm-readobj.
func besideUnpacking(args, unpack, out string) commands {
	return commands{
		args:  args,
		peer:  inShell(unpack + "; " + readobjTreeScript(out)),
		timer: timer{prepare: inShell(fmt.Sprintf("rm -rf %[1]s; mkdir %[1]s", out))},
	}
}

func checkImage(b *testing.B) commands {
	dir := b.TempDir()
	image, out := dir+"/oci", dir+"/out"
	testenv.Run(b, "umoci", "init", "--layout", image)
	testenv.Run(b, "umoci", "new", "--image", image+":x")
	testenv.Run(b, "umoci", "insert", "--image", image+":x", testenv.Corpus(b, "sid"), "/")
	blobs := image + "/blobs/sha256/"
	largestFirst := strings.Fields(testenv.Run(b, "ls", "-S", blobs))
	layer := blobs + largestFirst[0]
	return besideUnpacking("check --gpu gfx1100 "+image, "tar -C "+out+" -xzf "+layer, out)
}

func checkWheel(b *testing.B) commands {
	dir := b.TempDir()
	wheel, out := dir+"/x.whl", dir+"/out"
	testenv.Run(b, "sh", "-ec", `cd "$0"; zip -q -y -r "$1" usr`, testenv.Corpus(b, "debian13"), wheel)
	return besideUnpacking("check --gpu gfx1100 --runtime 5.7 "+wheel, "unzip -q -d "+out+" "+wheel, out)
}

func checkDeb(b *testing.B) commands {
	deb := testenv.Must(filepath.Glob(debianPackages(b, "librocsparse0") + "/*.deb"))[0]
	out := b.TempDir() + "/out"
	work := besideUnpacking("check --gpu gfx1030 "+deb, "dpkg-deb -x "+deb+" "+out, out)
	work.timer.atLeast = 2 * time.Minute // the two are so close that three rounds do not tell them apart
	return work
}
