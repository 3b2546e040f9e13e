package kube_test

import (
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/kube"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func atVersion(version string) *kube.Node {
	return &kube.Node{Metadata: kube.Metadata{ResourceVersion: version}}
}

func TestOlderThan(t *testing.T) {
	for _, c := range []struct {
		name           string
		version, other string
		want           bool
	}{
		{name: "earlier", version: "41", other: "42", want: true},
		{name: "the same", version: "42", other: "42", want: false},
		{name: "later", version: "43", other: "42", want: false},
		{name: "earlier, with fewer digits", version: "99", other: "100", want: true},
		{name: "later, with more digits", version: "100", other: "99", want: false},
		{name: "past 32 bits", version: "4294967296", other: "4294967297", want: true},
		{name: "no version", version: "", other: "42", want: false},
		{name: "not a number", version: "a1", other: "42", want: false},
		{name: "the other is too long for a number", version: "42", other: "99999999999999999999999", want: false},
	} {
		got := atVersion(c.version).OlderThan(atVersion(c.other))
		testenv.Equal(t, c.name, got, c.want)
	}
}
