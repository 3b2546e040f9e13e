package view

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"github.com/gpu-agent/gpu-agent/internal/printable"
	"github.com/gpu-agent/gpu-agent/software"
)

// Schema is the version of every JSON output.
const Schema = 1

// stamp is the first members of every JSON output.
type stamp struct {
	Schema  int    `json:"schema"`
	Version string `json:"version"` // of gpu-agent
}

func newStamp(version string) stamp { return stamp{Schema: Schema, Version: version} }

// WriteJSON writes a value as indented JSON.
func WriteJSON(w io.Writer, value any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := w.Write(printable.JSON(encoded.Bytes()))
	return err
}

// fileError is a member of the "errors" of a JSON output.
type fileError struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

// problemsOf returns what could not be read of the stacks. It is never nil, so it is never null.
func problemsOf(stacks []*software.Stack) []fileError {
	errs := []fileError{}
	for _, stack := range stacks {
		for _, problem := range stack.Problems {
			errs = append(errs, fileError{Path: problem.Path, Message: problem.Message})
		}
	}
	return errs
}

// artifactsOf returns what was named for the stacks.
func artifactsOf(stacks []*software.Stack) []software.Artifact {
	var artifacts []software.Artifact
	for _, stack := range stacks {
		artifacts = append(artifacts, stack.Artifacts...)
	}
	return artifacts
}

// jsonStream writes a JSON document piece by piece, which a json.Encoder cannot: that holds a whole
// value in memory. Package json encodes every name and value, and the stream adds only the brackets
// and separators between them.
type jsonStream struct {
	out *bufio.Writer // it keeps the first error of a write
	err error         // the first error of encoding
	// afterValue says that a comma must come before the next member or element.
	afterValue bool
}

// member is a member of an object, encoded once so that it can be written many times.
type member struct{ name, value json.RawMessage }

const streamBufferSize = 64 << 10

func newJSONStream(w io.Writer) *jsonStream {
	return &jsonStream{out: bufio.NewWriterSize(w, streamBufferSize)}
}

func (s *jsonStream) encode(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if s.err == nil {
		s.err = err
	}
	return printable.JSON(data)
}

func (s *jsonStream) encodeMember(name string, value any) member {
	return member{name: s.encode(name), value: s.encode(value)}
}

// member writes a member of the current object.
func (s *jsonStream) member(name string, value any) {
	s.encodedMember(s.encodeMember(name, value))
}

func (s *jsonStream) encodedMember(m member) {
	s.name(m.name)
	_, _ = s.out.Write(m.value)
	s.afterValue = true
}

// object writes an object, whose members the function writes.
func (s *jsonStream) object(members func()) {
	s.punctuate("{")
	s.afterValue = false
	members()
	s.punctuate("}")
	s.afterValue = true
}

// arrayOfObjects writes a member that is an array, with each of its objects on a line of its own.
func (s *jsonStream) arrayOfObjects(name string, length int, members func(index int)) {
	s.name(s.encode(name))
	s.punctuate("[")
	for i := range length {
		if i > 0 {
			s.punctuate(",")
		}
		s.punctuate("\n")
		s.object(func() { members(i) })
	}
	if length > 0 {
		s.punctuate("\n")
	}
	s.punctuate("]")
	s.afterValue = true
}

func (s *jsonStream) name(name json.RawMessage) {
	if s.afterValue {
		s.punctuate(",")
	}
	_, _ = s.out.Write(name)
	s.punctuate(":")
}

func (s *jsonStream) punctuate(text string) {
	_, _ = s.out.WriteString(text)
}

// close ends the document's last line, and returns the first error.
func (s *jsonStream) close() error {
	s.punctuate("\n")
	if s.err != nil {
		return s.err
	}
	return s.out.Flush()
}
