package inspect_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
)

// A library of more than 4 MiB passes through a temporary file when it is streamed, and the insides of
// its code objects are left out there.

// streamedForms has a form for each of the readers that stream.
var streamedForms = []form{
	fileForm("app.whl", tree.Zip),
	fileForm("app.tar.gz", func(files tree) string { return specimen.Gzip(files.Tar()) }),
	fileForm("app.rpm", func(files tree) string { return files.RPM("app", "1-1") }),
}

// largeBundle returns a bundle of 2.5 MB, whose object ends in the middle of a page.
func largeBundle() string {
	object := specimen.Object("gfx90a") + strings.Repeat("code", 625_000)
	return specimen.BundleOf(specimen.Entry{ID: "hipv4-amdgcn-amd-amdhsa--gfx90a", Payload: object})
}

func TestALargeLibraryIsTheSameWhenStreamed(t *testing.T) {
	bundle := largeBundle()
	library := specimen.Library{Bundles: []string{bundle, bundle, bundle}}.String()
	const sectionTableAt = 40
	withoutSections := library[:sectionTableAt] + strings.Repeat("\x00", 8) + library[sectionTableAt+8:]

	// The bundles of this one start at a page of .rodata, where they are found by a search.
	inData := specimen.Library{Needed: "libamdhip64.so.7", Data: bundle}
	toPage := func(offset int) string { return strings.Repeat(" ", 4096-offset%4096) }
	padded := bundle + toPage(len(bundle))
	inData.Data = toPage(strings.Index(inData.String(), bundle[:24])) + padded + padded + padded

	deep := elsewhere
	deep.Deep = true
	for name, c := range map[string]struct {
		library string
		opts    inspect.Options
	}{
		"a library":           {library, elsewhere},
		"a deep read":         {library, deep},
		"no section table":    {withoutSections, elsewhere},
		"bundles in its data": {inData.String(), elsewhere},
	} {
		for _, form := range append([]form{folderForm}, streamedForms...) {
			stack := artifacts(t, c.opts, form.write(t, tree{"libk.so": c.library}, t.TempDir()))
			expect(t, name+" as "+form.name, stack, holding(libk("gfx90a")))
		}
	}
}

func TestAnEntryThatClaimsTheLibrarysTablesIsAProblem(t *testing.T) {
	bundle := largeBundle()
	library := []byte(specimen.Library{Bundles: []string{bundle, bundle, bundle}}.String())
	// The size of an entry comes before the length of its id.
	const sizeBeforeID = 16
	sizeAt := strings.LastIndex(string(library), "hipv4-") - sizeBeforeID
	binary.LittleEndian.PutUint64(library[sizeAt:], 1<<30)
	for _, form := range streamedForms {
		stack := artifacts(t, elsewhere, form.write(t, tree{"libk.so": string(library)}, t.TempDir()))
		expectProblem(t, stack, "corrupt: a table lies inside a code object")
	}
}
