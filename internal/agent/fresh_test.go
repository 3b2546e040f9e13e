package agent

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func TestAFreshResultLastsOneGracePeriod(t *testing.T) {
	type result struct {
		Value string
		Known bool
	}
	synctest.Test(t, func(t *testing.T) {
		fresh := NewFresh[string]()
		get := func() result {
			value, known := fresh.Get()
			return result{Value: value, Known: known}
		}
		testenv.Equal(t, "at first", get(), result{})

		fresh.Put("a", time.Now())
		time.Sleep(14 * time.Second)
		testenv.Equal(t, "within the period", get(), result{Value: "a", Known: true})
		time.Sleep(2 * time.Second)
		testenv.Equal(t, "after it", get(), result{})

		fresh.Put("b", time.Now())
		testenv.Equal(t, "after a new read", get(), result{Value: "b", Known: true})
	})
}
