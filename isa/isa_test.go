package isa_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/isa"
)

func Example() {
	gpu := isa.Target{Processor: isa.FromKFD(90010).Name(), SRAMECC: isa.On, XNACK: isa.Off}
	code, _ := isa.ParseTarget("gfx90a:xnack+")
	fmt.Println(gpu.Triple(), isa.FeaturesFit(code, gpu))
	// Output: amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack- false
}

func TestTraits(t *testing.T) {
	for _, row := range []struct {
		names                    string
		patch, broadcast, real16 bool
		bits                     int
	}{
		{"r600 rv770", false, false, false, 32},
		{"Cedar Redwood Juniper Cypress Hemlock Wrestler Zacate WinterPark BeaverCreek", true, false, false, 32},
		{"Caicos Turks Barts Cayman Antilles Aruba", true, false, false, 32},
		{"Tahiti Pitcairn Capeverde gfx602 Hawaii Bonaire", false, false, false, 64},
		{"gfx801 Tonga Fiji gfx810 gfx900 gfx906 gfx908 gfx90a gfx90c gfx942 gfx950 gfx9-generic", false, true, false, 64},
		{"gfx1010 gfx1030 gfx1036", false, false, false, 64},
		{"gfx1100 gfx1103 gfx1151 gfx1201 gfx1250", false, false, true, 64},
	} {
		for name := range strings.FieldsSeq(row.names) {
			p, _ := isa.Lookup(name)
			traits := p.Traits()
			testenv.Equal(t, name, []any{traits.Has(isa.BFIIntPatch), traits.Has(isa.DPPRowBroadcast), traits.Has(isa.Real16), traits.AddressBits},
				[]any{row.patch, row.broadcast, row.real16, row.bits})
		}
	}
}

func TestTableAgreesWithLLVM(t *testing.T) {
	rows := testenv.Table(t, testenv.Shared(t, "tables", "processors.tsv"))
	testenv.Equal(t, "rows", len(isa.Processors()), len(rows))
	columns := map[string]string{"dpp_row_broadcast": "dpp_row_bcast", "real16": "true16_hw"}
	for _, row := range rows {
		p, _ := isa.ByMach(uint8(testenv.Must(strconv.ParseUint(row["mach"], 0, 8))))
		testenv.Equal(t, row["name"], []any{p.Name, p.Generic, p.HasXNACK(), p.HasSRAMECC(), fmt.Sprint(p.Traits().AddressBits)},
			[]any{row["name"], strings.Trim(row["generic"], "-?"), row["xnack"] == "y", row["sramecc"] == "y", row["address_bits"]})
		for name, has := range p.Traits().All() {
			want := row[name] == "y" || row[columns[name]] == "y" || name == "fp8_"+row["fp8_format"]
			if size, ok := strings.CutPrefix(name, "wave"); ok {
				want = slices.Contains(strings.Split(row["wave_sizes"], ","), size)
			}
			testenv.Equal(t, p.Name+" "+name, has, want)
		}
		if v, ok := isa.VersionOf(p.Name); ok {
			testenv.Equal(t, p.Name, []any{v.String(), v}, []any{row["isa_version"], isa.FromKFD(uint32(testenv.Must(strconv.Atoi(row["kfd_gfx_target_version"]))))})
		}
	}
}

func TestParseTarget(t *testing.T) {
	for text, want := range map[string]string{
		"\tGFX90A : XNACK+ : sramecc- \r\n":            "gfx90a:sramecc-:xnack+",
		"amdgcn-amd-amdhsa--gfx10-3-generic":           "gfx10-3-generic",
		"amdgpu10.30-amd-amdhsa-unknown-gfx1030":       "gfx1030",
		"hipv4-amdgcn-amd-amdhsa--gfx9-generic:xnack-": "gfx9-generic:xnack-",
		"hip-spirv64-amd-amdhsa-unknown-amdgcnspirv":   "amdgcnspirv",
		"r600----cypress":                              "cypress", "Zacate": "cedar", "gfx1421": "gfx1421", "gfx1250-strict": "gfx1250-strict",
		"gfx": "", "gfx90a:xnack": "", "gfx90a:xnack+:xnack-": "", "gfx90a:": "", "sm_90": "", "": "",
	} {
		got, err := isa.ParseTarget(text)
		testenv.Equal(t, text, []any{got.String(), err != nil}, []any{want, want == ""})
	}
}

func TestTargetsSurviveTheirOwnSpelling(t *testing.T) {
	r, all := rand.New(rand.NewPCG(1, 2)), isa.Processors()
	for range 2000 {
		want := isa.Target{Processor: all[r.IntN(len(all))].Name}
		if !isa.IsR600(want.Processor) {
			want.SRAMECC, want.XNACK = isa.Feature(r.IntN(3)), isa.Feature(r.IntN(3))
		}
		for _, text := range []string{want.String(), want.Triple(), strings.ToUpper(want.Triple())} {
			testenv.Equal(t, text, testenv.Must(isa.ParseTarget(text)), want)
		}
	}
}

func TestRuns(t *testing.T) {
	for want, pairs := range map[isa.Safety]string{ // GPU>code
		isa.Identical:   "1036>1030 90c>900 1011>1012 1200>1201 1152>1150",
		isa.Safe:        "1013>1010 1101>1100 1103>1102 1151>1150 1103>11-generic",
		isa.Risky:       "906>900 1100>1101 1102>1103 1151>1100 1150>1102",
		isa.RegisterGap: "1102>1100 1103>1101 1150>1151 1153>1100",
		isa.Broken:      "1100>1150 1010>1012 1013>1011 1010>1030 900>906 904>900 908>90a 942>950 1100>1030 1201>1250 1030>11-generic",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			gpu, code, _ := strings.Cut(pair, ">")
			testenv.Equal(t, pair, isa.Runs("gfx"+code, "gfx"+gpu), want)
		}
	}
}

func FuzzParseTarget(f *testing.F) {
	f.Add("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-")
	f.Fuzz(func(t *testing.T, text string) {
		if target, err := isa.ParseTarget(text); err == nil {
			testenv.Equal(t, text, testenv.Must(isa.ParseTarget(target.String())), target)
		}
	})
}
