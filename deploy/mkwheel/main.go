// Command mkwheel writes a Python wheel that holds the gpu-agent binary and the module gpu_agent, and
// prints its path. deploy/release runs it from the repository's root.
//
//	mkwheel DIR VERSION ARCH BINARY
//
// The format is the Python Packaging Authority's "Binary distribution format".
package main

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "mkwheel:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 4 {
		return errors.New("usage: mkwheel DIR VERSION ARCH BINARY")
	}
	dir, version, arch, binary := args[0], args[1], args[2], args[3]

	release, err := newRelease(version, arch)
	if err != nil {
		return err
	}
	members, err := readMembers(release, binary)
	if err != nil {
		return err
	}
	archive, err := zipped(members)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, release.fileName())
	if err := os.WriteFile(path, archive, plainMode); err != nil {
		return err
	}
	_, err = fmt.Fprintln(os.Stdout, path)
	return err
}

// member is a file in the wheel.
type member struct {
	name string
	mode fs.FileMode
	data []byte
}

const (
	plainMode   = 0o644
	programMode = 0o755
)

// readMembers returns all that the wheel holds, with the metadata last.
func readMembers(release release, binary string) ([]member, error) {
	var members []member
	var errs []error
	add := func(name string, mode fs.FileMode, source string) {
		data, err := os.ReadFile(source)
		errs = append(errs, err)
		members = append(members, member{name: name, mode: mode, data: data})
	}

	modules, err := filepath.Glob("python/gpu_agent/*.py")
	if err != nil {
		return nil, err
	}
	for _, source := range append(modules, "python/gpu_agent/py.typed") {
		add("gpu_agent/"+filepath.Base(source), plainMode, source)
	}
	// An installer puts a script into the environment's bin as it is, so no Python starts before it.
	add(release.name()+".data/scripts/gpu-agent", programMode, binary)

	info := release.name() + ".dist-info/"
	add(info+"licenses/LICENSE", plainMode, "LICENSE")
	add(info+"licenses/NOTICE", plainMode, "NOTICE")
	members = append(members,
		member{name: info + "METADATA", mode: plainMode, data: release.metadata()},
		member{name: info + "WHEEL", mode: plainMode, data: release.wheelMetadata()})
	return append(members, record(info+"RECORD", members)), errors.Join(errs...)
}

// record returns the member that lists the others with their hashes and sizes, and itself without.
func record(name string, members []member) member {
	var data []byte
	for _, m := range members {
		hash := sha256.Sum256(m.data)
		encoded := base64.RawURLEncoding.EncodeToString(hash[:])
		data = fmt.Appendf(data, "%s,sha256=%s,%d\n", m.name, encoded, len(m.data))
	}
	data = fmt.Appendf(data, "%s,,\n", name)
	return member{name: name, mode: plainMode, data: data}
}

// zipped gives every member the earliest date that a zip file can state, so that builds are reproducible.
func zipped(members []member) ([]byte, error) {
	earliest := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, m := range members {
		header := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: earliest}
		header.SetMode(m.mode)
		file, err := w.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := file.Write(m.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return archive.Bytes(), err
}
