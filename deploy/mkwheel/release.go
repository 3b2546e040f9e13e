package main

import (
	"fmt"
	"regexp"
	"strings"
)

// release is a version for one architecture, in Python's terms.
type release struct {
	version   string
	platforms []string
}

// machines gives Python's name for each of Go's architectures.
var machines = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

// systems are the kinds of Linux that the wheel claims. The binary is static, so any C library will do.
// manylinux2014 is the name by which pip before 20.3 knows manylinux_2_17.
var systems = []string{"manylinux2014", "manylinux_2_17", "musllinux_1_1"}

func newRelease(version, arch string) (release, error) {
	machine, known := machines[arch]
	if !known {
		return release{}, fmt.Errorf("there is no wheel for the architecture %q", arch)
	}
	var platforms []string
	for _, system := range systems {
		platforms = append(platforms, system+"_"+machine)
	}
	version, err := pythonVersion(version)
	return release{version: version, platforms: platforms}, err
}

// semanticVersion matches the semantic versions that PEP 440 can express and puts in the same order.
var semanticVersion = regexp.MustCompile(`^(\d+\.\d+\.\d+)(?:-(alpha|beta|rc)\.?(\d+))?$`)

// pythonVersion returns a semantic version in the normal form of PEP 440.
func pythonVersion(version string) (string, error) {
	match := semanticVersion.FindStringSubmatch(version)
	if match == nil {
		return "", fmt.Errorf("the version %q is not like 1.2.3, 1.2.3-alpha.1, 1.2.3-beta.1 or 1.2.3-rc.1", version)
	}
	final, phase, number := match[1], match[2], match[3]
	shortPhases := map[string]string{"alpha": "a", "beta": "b", "rc": "rc"}
	return final + shortPhases[phase] + number, nil
}

// name is how the wheel's file and its folders of metadata start.
func (r release) name() string { return "gpu_agent-" + r.version }

// anyPython is the part of a tag that says: any Python 3, with any ABI.
const anyPython = "py3-none-"

func (r release) fileName() string {
	return r.name() + "-" + anyPython + strings.Join(r.platforms, ".") + ".whl"
}

const metadataFormat = `Metadata-Version: 2.4
Name: gpu-agent
Version: %s
Summary: Finds AMD GPUs, and says whether GPU software will load on them
License-Expression: Apache-2.0
License-File: LICENSE
License-File: NOTICE
Requires-Python: >=3.9
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

The gpu-agent command, and a module that calls it. This stops a script whose GPU software will not load,
with the cause and the cure:

    import gpu_agent

    gpu_agent.check().require()
`

func (r release) metadata() []byte { return fmt.Appendf(nil, metadataFormat, r.version) }

func (r release) wheelMetadata() []byte {
	data := []byte("Wheel-Version: 1.0\nGenerator: mkwheel\nRoot-Is-Purelib: false\n")
	for _, platform := range r.platforms {
		data = fmt.Appendf(data, "Tag: %s%s\n", anyPython, platform)
	}
	return data
}
