package archive

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/ar"
	"github.com/gpu-agent/gpu-agent/internal/limits"
)

// deb reads a Debian package, and records it where distroless images record theirs.
func (l *Loader[T]) deb(ctx context.Context, r io.ReaderAt, size int64) ([]member[T], error) {
	var members []member[T]
	var control []byte
	hasData := false
	err := ar.Each(r, size, func(name string, off, size int64) (err error) {
		part := io.NewSectionReader(r, off, size)
		switch {
		case strings.HasPrefix(name, "control.tar"):
			return l.eachMember(ctx, part, func(h *tar.Header, content *io.SectionReader) (err error) {
				if clean(h.Name) == "/control" {
					control, err = io.ReadAll(io.LimitReader(content, limits.SysfsFileBytes))
				}
				return err
			})
		case strings.HasPrefix(name, "data.tar"):
			hasData = true
			members, err = l.tar(ctx, part)
		}
		return err
	})
	if err == nil && !hasData {
		err = errors.New("cut short, so fetch it again: the package has no data.tar")
	}
	name := regexp.MustCompile(`(?m)^Package: *([a-z0-9][a-z0-9+.-]*)`).FindSubmatch(control)
	if name == nil {
		return members, err
	}
	var list strings.Builder
	for _, m := range members {
		list.WriteString(m.name + "\n")
	}
	for path, text := range map[string]string{
		"/var/lib/dpkg/status.d/" + string(name[1]):       string(control),
		"/var/lib/dpkg/info/" + string(name[1]) + ".list": list.String(),
	} {
		m := member[T]{name: path}
		m.value, m.keep = l.Read(path, strings.NewReader(text), int64(len(text)))
		members = append(members, m)
	}
	return members, err
}
