package agent

import (
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// someMappings has code, constants, relocated data, the same in swap, data, the heap and the vDSO.
const someMappings = `00400000-00ecf000 r-xp 00000000 fe:00 99      /usr/bin/gpu agent
Rss:                9184 kB
Anonymous:             0 kB
Swap:                  0 kB
VmFlags: rd ex mr mw me
00ecf000-01ab5000 r--p 00acf000 fe:00 99      /usr/bin/gpu agent
Anonymous:             0 kB
VmFlags: rd mr mw me
01ab5000-01ab8000 r--p 016b5000 fe:00 99      /usr/bin/gpu agent
Anonymous:            10 kB
Swap:                  0 kB
VmFlags: rd mr mw me ac
01ab8000-01ab9000 r--p 016b8000 fe:00 99      /usr/bin/gpu agent
Anonymous:             0 kB
Swap:                  4 kB
VmFlags: rd mr mw me ac
01ab9000-01b57000 rw-p 016b9000 fe:00 99      /usr/bin/gpu agent
Anonymous:             0 kB
VmFlags: rd wr mr mw me ac
c000000000-c004000000 ---p 00000000 00:00 0
Anonymous:             0 kB
VmFlags: mr mw me
7f0000000000-7f0000002000 r-xp 00000000 00:00 0    [vdso]
Anonymous:             0 kB
VmFlags: rd ex mr mw me de
`

func TestOnlyWhatIsInAFileIsUnmapped(t *testing.T) {
	want := []mapping{{Start: 0x400000, End: 0xecf000}, {Start: 0xecf000, End: 0x1ab5000}}
	testenv.Equal(t, "mappings", unchangedFileMappings(strings.NewReader(someMappings)), want)
}

func FuzzUnchangedFileMappings(f *testing.F) {
	f.Add(someMappings)
	f.Fuzz(func(t *testing.T, text string) {
		if got := unchangedFileMappings(strings.NewReader(text)); len(got) > strings.Count(text, "VmFlags:") {
			t.Errorf("more mappings than there are: %v", got)
		}
	})
}
