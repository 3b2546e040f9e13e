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
	type traits struct {
		BFIIntPatch, DPPRowBroadcast, Real16 bool
		AddressBits                          int
	}
	for _, row := range []struct {
		names string
		want  traits
	}{
		{names: "r600 rv770", want: traits{AddressBits: 32}},
		{
			names: "Cedar Redwood Juniper Cypress Hemlock Wrestler Zacate WinterPark BeaverCreek",
			want:  traits{BFIIntPatch: true, AddressBits: 32},
		},
		{names: "Caicos Turks Barts Cayman Antilles Aruba", want: traits{BFIIntPatch: true, AddressBits: 32}},
		{names: "Tahiti Pitcairn Capeverde gfx602 Hawaii Bonaire", want: traits{AddressBits: 64}},
		{
			names: "gfx801 Tonga Fiji gfx810 gfx900 gfx906 gfx908 gfx90a gfx90c gfx942 gfx950 gfx9-generic",
			want:  traits{DPPRowBroadcast: true, AddressBits: 64},
		},
		{names: "gfx1010 gfx1030 gfx1036", want: traits{AddressBits: 64}},
		{names: "gfx1100 gfx1103 gfx1151 gfx1201 gfx1250", want: traits{Real16: true, AddressBits: 64}},
	} {
		for name := range strings.FieldsSeq(row.names) {
			p, _ := isa.Lookup(name)
			got := traits{
				BFIIntPatch:     p.Traits().Has(isa.BFIIntPatch),
				DPPRowBroadcast: p.Traits().Has(isa.DPPRowBroadcast),
				Real16:          p.Traits().Has(isa.Real16),
				AddressBits:     p.Traits().AddressBits,
			}
			testenv.Equal(t, name, got, row.want)
		}
	}
}

func TestTableAgreesWithLLVM(t *testing.T) {
	rows := testenv.Table(t, "testdata/llvm_processors.tsv")
	testenv.Equal(t, "rows", len(isa.Processors()), len(rows))
	for _, row := range rows {
		name := row["name"]
		mach := testenv.Must(strconv.ParseUint(row["mach"], 0, 8))
		p, _ := isa.ByMach(uint8(mach))
		testenv.Equal(t, name, p.Name, name)
		testenv.Equal(t, name+" generic", p.Generic, strings.Trim(row["generic"], "-?"))
		testenv.Equal(t, name+" xnack", p.HasXNACK(), row["xnack"] == "y")
		testenv.Equal(t, name+" sramecc", p.HasSRAMECC(), row["sramecc"] == "y")
		testenv.Equal(t, name+" address bits", strconv.Itoa(p.Traits().AddressBits), row["address_bits"])
		for trait, has := range p.Traits().All() {
			testenv.Equal(t, name+" "+trait, has, slices.Contains(strings.Fields(row["traits"]), trait))
		}
		if version, ok := isa.VersionOf(name); ok {
			fromKFD := isa.FromKFD(uint32(testenv.Must(strconv.Atoi(row["kfd_gfx_target_version"]))))
			testenv.Equal(t, name+" version", version.String(), row["isa_version"])
			testenv.Equal(t, name+" version from KFD", fromKFD, version)
		}
	}
}

func TestRuns(t *testing.T) {
	// Each pair is "GPU>code", without their "gfx".
	for want, pairs := range map[isa.Safety]string{
		isa.Identical:   "1036>1030 90c>900 1011>1012 1200>1201 1152>1150",
		isa.Safe:        "1013>1010 1101>1100 1103>1102 1151>1150 1103>11-generic",
		isa.Risky:       "906>900 1100>1101 1102>1103 1151>1100 1150>1102",
		isa.RegisterGap: "1102>1100 1103>1101 1150>1151 1153>1100",
		isa.Broken: "1100>1150 1010>1012 1013>1011 1010>1030 900>906 904>900 908>90a 942>950 " +
			"1100>1030 1201>1250 1030>11-generic",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			gpu, code, _ := strings.Cut(pair, ">")
			testenv.Equal(t, pair, isa.Runs("gfx"+code, "gfx"+gpu), want)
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
		"r600----cypress":                              "cypress",
		"Zacate":                                       "cedar",
		"gfx1421":                                      "gfx1421",
		"gfx1250-strict":                               "gfx1250-strict",
	} {
		testenv.Equal(t, text, testenv.Must(isa.ParseTarget(text)).String(), want)
	}
	for _, text := range []string{"gfx", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx90a:", "sm_90", ""} {
		got, err := isa.ParseTarget(text)
		if err == nil || got != (isa.Target{}) {
			t.Errorf("%q gives %q and the error %v", text, got, err)
		}
	}
}

func TestTargetsSurviveTheirOwnSpelling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	processors := isa.Processors()
	features := []isa.Feature{isa.Unset, isa.Off, isa.On}
	for range 2000 {
		want := isa.Target{Processor: processors[random.IntN(len(processors))].Name}
		if !isa.IsR600(want.Processor) {
			want.SRAMECC = features[random.IntN(len(features))]
			want.XNACK = features[random.IntN(len(features))]
		}
		for _, text := range []string{want.String(), want.Triple(), strings.ToUpper(want.Triple())} {
			testenv.Equal(t, text, testenv.Must(isa.ParseTarget(text)), want)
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
