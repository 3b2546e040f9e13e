package topology_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
	"github.com/gpu-agent/gpu-agent/isa"
	"github.com/gpu-agent/gpu-agent/topology"
)

// processorOf returns the processor that a name stands for, or the reason why it is refused.
func processorOf(name string) string {
	host, err := topology.ParseGPUs(name)
	if err != nil {
		return strings.TrimPrefix(err.Error(), fmt.Sprintf("%q is ", name))
	}
	return host.GPUs[0].Target.Processor
}

func TestProductNames(t *testing.T) {
	const (
		several = "the name of several GPUs; name one of them: "
		noHint  = "not a known GPU; give its target, such as gfx1100, which rocminfo shows on its machine"
	)
	for name, want := range map[string]string{
		"7800 XT":                     "gfx1101",
		"7900XTX":                     "gfx1100",
		"RX 6800M":                    "gfx1031",
		"Radeon Pro 5600M":            "gfx1011",
		"RX 5600M":                    "gfx1010",
		"MI250X/MI250":                "gfx90a",
		"AMD Radeon Vega 10 Graphics": "gfx902",

		"Ryzen AI Max+ 395":                             "gfx1151",
		"AMD RYZEN AI MAX+ PRO 395 w/ Radeon 8060S":     "gfx1151",
		"AMD Ryzen AI 9 HX PRO 370 w/ Radeon 890M":      "gfx1150",
		"AMD Ryzen 7 7840HS w/ Radeon 780M Graphics":    "gfx1103",
		"AMD Ryzen 7 5700G with Radeon Graphics":        "gfx90c",
		"AMD Ryzen 5 3500U with Radeon Vega Mobile Gfx": "gfx902",
		"AMD Ryzen 9 7950X 16-Core Processor":           "gfx1036",
		"Ryzen 9 7945HX":                                "gfx1036",
		"ryzen-7-7735hs":                                "gfx1035",
		"AMD Ryzen 7 160 w/ Radeon 680M":                "gfx1035",

		"Navi 31 [Radeon RX 7900 XT/7900 XTX]": "gfx1100",

		"Vega 8":      several + "gfx902 (Raven), gfx90c (Renoir)",
		"Vega 10":     several + "gfx900 (Vega 10), gfx902 (Raven)",
		"840M":        several + "gfx1152 (Krackan Point), gfx1153 (Krackan Point 2)",
		"RX 6750 GRE": several + "gfx1031 (Navi 22), gfx1032 (Navi 23)",
		"5600M":       several + "gfx1010 (Navi 10), gfx1011 (Navi 12)",

		"gfx1O30":       `not a known GPU; did you mean "gfx1030"?`,
		"RX 7900 XXT":   `not a known GPU; did you mean "RX 7900 XTX"?`,
		"gfx1039":       noHint,
		"mi30x":         noHint,
		"RX 6800Z":      noHint,
		"RTX 5500":      noHint,
		"Ryzen 7 5800X": noHint,
		"Ryzen 5 7500F": noHint,
		"Radeon":        noHint,
	} {
		testenv.Equal(t, name, processorOf(name), want)
	}
	if got := processorOf("AMD Radeon Graphics"); !strings.HasPrefix(got, several+"gfx902 (Raven), gfx90c (Renoir)") {
		t.Errorf("AMD Radeon Graphics: %s", got)
	}
}

// cardWith returns a card with no driver. An empty revision is left out, as in an older snapshot.
func cardWith(id, revision string) topology.GPU {
	dir := topology.DeviceDir("0000:03:00.0")
	files := fstest.MapFS{
		dir + "/vendor": {Data: []byte("0x1002")},
		dir + "/class":  {Data: []byte("0x030000")},
		dir + "/device": {Data: []byte("0x" + id)},
	}
	if revision != "" {
		files[dir+"/revision"] = &fstest.MapFile{Data: []byte("0x" + revision)}
	}
	return testenv.Must(topology.Discover(files)).GPUs[0]
}

func TestTheRevisionNamesTheModel(t *testing.T) {
	type names struct{ Shown, InLabels string }
	for _, c := range []struct {
		id, revision string
		want         names
	}{
		{"744c", "c8", names{"AMD Radeon RX 7900 XTX", "AMD Navi 31"}},
		{"744c", "99", names{"AMD Navi 31", "AMD Navi 31"}},
		{"744c", "", names{"AMD Navi 31", "AMD Navi 31"}},
		{"743f", "c3", names{"AMD Navi 24", "AMD Navi 24"}}, // two products
		{"7551", "c0", names{"AMD Radeon AI PRO R9700", "AMD Radeon AI PRO R9700"}},
		{"7551", "c8", names{"AMD Radeon AI PRO R9600D", "AMD Radeon AI PRO R9600D"}},
		{"7551", "", names{"AMD Radeon AI PRO R9600D / Radeon AI PRO R9700", "AMD Radeon AI PRO R9700"}},
	} {
		card := cardWith(c.id, c.revision)
		testenv.Equal(t, c.id+" "+c.revision, names{card.Name, card.LabelName()}, c.want)
	}
}

func TestEveryNameThatLibdrmGives(t *testing.T) {
	type device struct{ id, revision string }
	namesOf := map[device][]string{}
	processorsOf := map[string]map[string]bool{}
	for line := range strings.Lines(specimen.Read(t, testenv.Corpus(t, "apps")+"/usr/share/libdrm/amdgpu.ids")) {
		fields := strings.Fields(strings.Replace(line, ",", " ", 2))
		if len(fields) < 3 || fields[0] == "#" {
			continue
		}
		d := device{id: fields[0], revision: fields[1]}
		name := strings.Join(fields[2:], " ")
		processor := cardWith(d.id, "").Target.Processor
		if version, _ := isa.VersionOf(processor); version.Major < 9 {
			continue
		}
		namesOf[d] = append(namesOf[d], name)
		if processorsOf[name] == nil {
			processorsOf[name] = map[string]bool{}
		}
		processorsOf[name][processor] = true
	}
	if len(processorsOf) < 140 {
		t.Fatalf("only %d names were read", len(processorsOf))
	}
	for name, processors := range processorsOf {
		got := processorOf(name)
		for processor := range processors {
			if len(processors) == 1 {
				testenv.Equal(t, name, got, processor)
			} else if !strings.Contains(got, processor+" (") {
				t.Errorf("%s: %s is not among the choices: %s", name, processor, got)
			}
		}
	}
	for d, names := range namesOf {
		if len(names) == 1 {
			testenv.Equal(t, d.id+" "+d.revision, cardWith(d.id, d.revision).Name, names[0])
		}
	}
}
