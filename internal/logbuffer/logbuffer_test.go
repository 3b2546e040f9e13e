package logbuffer_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/logbuffer"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestAFullPipeBlocksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, pipe := io.Pipe()
		log := logbuffer.New(pipe)
		const kept = 256 // lines of 1 KiB
		var want strings.Builder
		for i := range kept + 44 {
			line := fmt.Sprintf("%1023d\n", i)
			fmt.Fprint(log, line)
			if i < kept {
				want.WriteString(line)
			}
		}
		log.Flush(time.Second)
		testenv.Equal(t, "dropped", log.Dropped(), 44)

		got := make([]byte, want.Len())
		testenv.Must(io.ReadFull(reader, got))
		testenv.Equal(t, "what was kept", string(got), want.String())

		testenv.Check(t, reader.Close())
		fmt.Fprintln(log, "to nobody")
		log.Flush(time.Second)
		testenv.Equal(t, "dropped once the reader has gone", log.Dropped(), 45)
	})
}
