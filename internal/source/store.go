package source

import (
	"fmt"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// depth names the options that change what facts a file has.
func (r *reader) depth() string {
	depth := "headers"
	if r.opts.Parse.Deep {
		depth = "deep"
	}
	if !r.opts.Parse.SkipLinkInputs {
		depth += "+link-inputs"
	}
	return depth
}

// storeKey returns the key for the facts of some bytes, as this reader would find them.
func (r *reader) storeKey(identity string) string {
	return fmt.Sprintf("%s, %s", identity, r.depth())
}

// known returns the facts that were stored under a key, or nil.
func (r *reader) known(key string) *facts.Archive {
	return r.config.Store.Get(key, r.storedBudget)
}

// keep stores facts, unless they may hold errors that are not their own: the read was called off, or
// other layers used up a limit.
func (r *reader) keep(key string, archive *facts.Archive) {
	if r.ctx.Err() == nil && r.textBytes.Load() <= limits.ArchiveText {
		r.config.Store.Put(key, archive)
	}
}

// whileUnchanged returns the stored facts of a file if it has not changed since they were read.
// Otherwise it reads the file, and stores the facts if it did not change meanwhile.
func (r *reader) whileUnchanged(
	file *facts.Content, readAs string, read func() (*facts.Archive, error),
) (*facts.Archive, error) {
	entry := r.entryOf(file, readAs)
	if archive := entry.get(); archive != nil {
		return archive, nil
	}
	archive, err := read()
	if err == nil {
		entry.put(archive)
	}
	return archive, err
}

// fileEntry is the place in the store for a file as it is now. The zero value is for a file that has
// no such place, and holds nothing.
type fileEntry struct {
	reader   *reader
	file     *facts.Content
	identity string
	key      string
}

func (r *reader) entryOf(file *facts.Content, readAs string) fileEntry {
	if r.config.Store == nil || file.Identity == nil {
		return fileEntry{}
	}
	identity := file.Identity()
	if identity == "" {
		return fileEntry{}
	}
	return fileEntry{reader: r, file: file, identity: identity, key: r.storeKey(identity + ", " + readAs)}
}

func (e fileEntry) get() *facts.Archive {
	if e.key == "" {
		return nil
	}
	return e.reader.known(e.key)
}

// put stores facts, unless the file has changed while they were read.
func (e fileEntry) put(archive *facts.Archive) {
	if e.key != "" && e.file.Identity() == e.identity {
		e.reader.keep(e.key, archive)
	}
}
