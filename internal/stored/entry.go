package stored

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/facts"
)

// A file of the store is a line of JSON with the archive's digest, and then the facts. The digest stands
// apart because the format of the facts is published, and may not change. The line is also a part of
// their key, so damage to it shows as damage to them does.

func encodeEntry(key string, archive *facts.Archive) ([]byte, error) {
	line, err := json.Marshal(archive.Digest)
	if err != nil {
		return nil, err
	}
	encoded, err := Encode(key+string(line), archive)
	if err != nil {
		return nil, err
	}
	return slices.Concat(line, []byte("\n"), encoded), nil
}

func decodeEntry(key string, data []byte, budget *Budget) (*facts.Archive, error) {
	line, encoded, _ := bytes.Cut(data, []byte("\n"))
	archive, err := Decode(key+string(line), encoded, budget)
	if err != nil {
		return nil, err
	}
	return archive, json.Unmarshal(line, &archive.Digest)
}
