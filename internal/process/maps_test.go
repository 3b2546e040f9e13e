package process

import (
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/process/processtest"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestAPathKeepsItsSpaces(t *testing.T) {
	got := testenv.Must(parseMapping("00400000-00452000 r-xp 00000000 08:02 173521      /two  spaces/lib.so"))
	testenv.Equal(t, "the path", got.path, "/two  spaces/lib.so")
}

func TestADamagedMappingIsAnError(t *testing.T) {
	for _, line := range []string{"", "1000-2000 r-xp 0 08:02", "1000 r-xp 0 08:02 7", "x-2000 r-xp 0 08:02 7"} {
		if _, err := parseMapping(line); err == nil {
			t.Errorf("%q was accepted", line)
		}
	}
}

func FuzzParseMapping(f *testing.F) {
	f.Add(processtest.Code("/usr/lib/libk.so"))
	f.Fuzz(func(t *testing.T, line string) {
		parsed, err := parseMapping(line)
		if err == nil && !strings.HasSuffix(line, parsed.path) {
			t.Errorf("%q does not end with %q", line, parsed.path)
		}
	})
}
