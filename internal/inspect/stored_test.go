package inspect_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/overlay"
	"github.com/gpu-agent/gpu-agent/internal/source"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/stored"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/software"
)

func newStore(t *testing.T) *source.Config {
	return &source.Config{Store: stored.NewStore(t.TempDir()), UseAttached: true}
}

// readThrough returns an artifact's stack, and how many members of archives were read for it.
func readThrough(t *testing.T, config *source.Config, opts inspect.Options, name string) (*software.Stack, int64) {
	var members atomic.Int64
	opts.Unpack = func(ctx context.Context, from facts.Source, how facts.Options) (*facts.Archive, error) {
		how.Progress = func(files, _ int64) { members.Add(files) }
		return config.Unpack(ctx, from, how)
	}
	return testenv.Must(new(inspect.Reader).Artifacts(t.Context(), opts, name)), members.Load()
}

// settle waits until a file that was just written is old enough for its facts to be stored.
func settle(t *testing.T, path string) {
	file := testenv.Must(os.Open(path))
	content := overlay.ContentOf(file, testenv.Must(file.Stat()).Size())
	defer content.Close()
	testenv.Eventually(t, func() error {
		if content.Identity() == "" {
			return fmt.Errorf("%s is too fresh", path)
		}
		return nil
	})
}

// realCode is the compilers' output, with every format of code that we know.
func realCode(t testing.TB) tree {
	files := tree{}
	for _, entry := range testenv.Must(os.ReadDir(specimen.Sample(""))) {
		if entry.Type().IsRegular() {
			files["code/"+entry.Name()] = specimen.Read(t, specimen.Sample(entry.Name()))
		}
	}
	return files
}

func TestAStoredAnswerEqualsAFreshOne(t *testing.T) {
	r := rand.New(rand.NewPCG(14, 1))
	trees := []tree{realCode(t), {"lib/lib\xff%41.so": specimen.Lib("", "gfx90a"), "libcut.so": "\x7fELF\x02\x01\x01"}}
	for range 6 {
		trees = append(trees, drawTree(r))
	}
	var paths []string
	for _, files := range trees {
		for _, f := range forms {
			paths = append(paths, f.write(t, files, t.TempDir()))
		}
	}
	settle(t, specimen.Write(t, t.TempDir()+"/last", "x"))

	config := newStore(t)
	deep := elsewhere
	deep.Deep = true
	for _, path := range paths {
		for _, opts := range []inspect.Options{elsewhere, deep} {
			fresh := artifacts(t, opts, path)
			first, _ := readThrough(t, config, opts, path)
			again, members := readThrough(t, config, opts, path)
			testenv.Equal(t, path+" as it is stored", first, fresh)
			testenv.Equal(t, path+" from the store", again, fresh)
			testenv.Equal(t, path+": members read again", members, 0)
		}
	}
}

func TestAChangedFileIsReadAgain(t *testing.T) {
	packed := func(target string) string { return tree{"libk.so": specimen.Lib("", target)}.Tar() }
	path := specimen.Write(t, t.TempDir()+"/app.tar", packed("gfx90a"))
	written := testenv.Must(os.Stat(path)).ModTime()
	config := newStore(t)
	for i, target := range []string{"gfx90a", "gfx942", "gfx908", "gfx90a", "gfx942", "gfx908"} {
		// The size, the inode and the stated time all stay, as after "cp -p" or a reproducible build.
		check(t, os.WriteFile(path, []byte(packed(target)), 0o600))
		check(t, os.Chtimes(path, written, written))
		if i < 3 {
			settle(t, path)
		}
		stack, _ := readThrough(t, config, elsewhere, path)
		expect(t, target, stack, holding(libk(target)))
	}
}

func TestAFileThatIsWrittenWhileItIsReadHasNoVerdictAndNoDigest(t *testing.T) {
	packed := func(target string) string { return tree{"libk.so": specimen.Lib("", target)}.Tar() }
	path := specimen.Write(t, t.TempDir()+"/app.tar", packed("gfx90a"))
	settle(t, path)
	overwrite := sync.OnceFunc(func() { check(t, os.WriteFile(path, []byte(packed("gfx942")), 0o600)) })
	opts := elsewhere
	opts.Digests = true
	opts.Unpack = func(ctx context.Context, from facts.Source, how facts.Options) (*facts.Archive, error) {
		overwrite() // the file is open by now
		return new(source.Config).Unpack(ctx, from, how)
	}
	stack := testenv.Must(new(inspect.Reader).Artifacts(t.Context(), opts, path))
	expect(t, "stack", stack, unreadable)
	testenv.Equal(t, "artifacts", stack.Artifacts, []software.Artifact{{Name: path}})
}

func TestAChangedBlobIsComparedWithItsDigestAgain(t *testing.T) {
	dir := t.TempDir()
	image := specimen.Image(nil, tree{"libk.so": specimen.Lib("", "gfx90a")})
	writeLayout(t, dir, image)
	blob := dir + "/blobs/sha256/" + testenv.Must(image.Manifest()).Layers[0].Digest.Hex
	settle(t, blob)
	config := newStore(t)
	stack, _ := readThrough(t, config, elsewhere, dir)
	expect(t, "whole", stack, holding(libk("gfx90a")))

	specimen.Write(t, blob, specimen.Gzip(tree{}.Tar()))
	stack, _ = readThrough(t, config, elsewhere, dir)
	expect(t, "changed", stack, unreadable)
}

func TestAnUnwritableStoreOnlyCostsTime(t *testing.T) {
	path := specimen.Write(t, t.TempDir()+"/app.whl", tree{"libk.so": specimen.Lib("", "gfx90a")}.Zip())
	settle(t, path)
	config := &source.Config{Store: stored.NewStore(path + "/is-no-folder")}
	for range 2 {
		stack, members := readThrough(t, config, elsewhere, path)
		expect(t, "the stack", stack, holding(libk("gfx90a")))
		testenv.Equal(t, "members read", members, 1)
	}
}

// fromFacts resolves facts as those of an archive.
func fromFacts(t *testing.T, archive *facts.Archive) *software.Stack {
	opts := elsewhere
	opts.Unpack = func(context.Context, facts.Source, facts.Options) (*facts.Archive, error) { return archive, nil }
	return testenv.Must(new(inspect.Reader).Artifacts(t.Context(), opts, "docker://app"))
}
