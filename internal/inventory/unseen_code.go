package inventory

import (
	"fmt"

	"github.com/gpu-agent/gpu-agent/internal/ldso"
	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/software"
)

// reportUnseenCode gives a problem for each Python package that has libraries for one processor, and no
// GPU code that we have found. A library that opens HIP by itself, as those compiled from Mojo do, keeps
// its kernels in its data, and only a deep read searches there.
func (b *builder) reportUnseenCode(libraries []ldso.Location) {
	accounted := b.packagesWithKernels()
	for _, where := range libraries {
		file := where.File
		dir := b.processorFolder(file)
		if dir == nil || b.fs.Facts(file).HasCode() {
			continue
		}
		name := b.pythonPackageName(file)
		if name == "" || accounted[name] || !b.isRequired(file) || matchesAny(b.opts.Optional, name, file.Name) {
			continue
		}
		accounted[name] = true
		message := fmt.Sprintf("%s has libraries for %s, and their GPU code was not found; %s",
			name, dir.Name, phrase.DeepSearches)
		b.ledger.problem(software.CodeCodeNotFound, dir, message)
	}
}
