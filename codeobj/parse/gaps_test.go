package parse_test

import (
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/codeobj/parse"
	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

const largeObject = 64 << 10

// bundleOfKind returns a bundle with one code object, which starts at its second page.
func bundleOfKind(kind string) string {
	object := specimen.Object("gfx90a")
	object += strings.Repeat("x", largeObject-len(object))
	return specimen.BundleOf(specimen.Entry{ID: kind + "-amdgcn-amd-amdhsa--gfx90a", Payload: object})
}

func gapsOf(data string, opts parse.Options) []parse.Gap {
	finder := parse.GapFinder{Options: opts}
	for at := 0; at < len(data); at += parse.GapUnit {
		finder.Scan([]byte(data[at:min(at+parse.GapUnit, len(data))]), int64(at))
	}
	return finder.Gaps
}

func TestOnlyTheInsideOfALibrarysCodeObjectsIsAGap(t *testing.T) {
	library := specimen.Library{Bundles: []string{bundleOfKind("hipv4")}}.String()
	object := int64(openELF(library).Section(".hip_fatbin").Offset) + 4096
	want := []parse.Gap{{Start: object + 8192, End: object + largeObject - 8192}}
	testenv.Equal(t, "a library", gapsOf(library, parse.Options{}), want)

	for what, gaps := range map[string][]parse.Gap{
		"a deep read":    gapsOf(library, parse.Options{Deep: true}),
		"not a library":  gapsOf("PK"+library[2:], parse.Options{}),
		"no sections":    gapsOf(withoutSections(library), parse.Options{}),
		"an older entry": gapsOf(specimen.Library{Bundles: []string{bundleOfKind("hip")}}.String(), parse.Options{}),
	} {
		testenv.Equal(t, what, gaps, nil)
	}
}

func FuzzGaps(f *testing.F) {
	f.Add(specimen.Bundle("gfx90a", "gfx1100")[:512])
	f.Add(bundleOfKind("hipv4")[:512])
	header := specimen.Lib("", "gfx90a")[:parse.GapUnit]
	f.Fuzz(func(t *testing.T, table string) {
		page := (table + strings.Repeat("\x00", parse.GapUnit))[:parse.GapUnit]
		end := int64(2 * parse.GapUnit) // of the first table
		for _, gap := range gapsOf(header+page+page, parse.Options{}) {
			aligned := gap.Start%parse.GapUnit == 0 && gap.End%parse.GapUnit == 0
			if !aligned || gap.Start < end || gap.End <= gap.Start {
				t.Fatalf("the gap %+v follows offset %d", gap, end)
			}
			end = gap.End
		}
	})
}
