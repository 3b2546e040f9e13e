package source

import (
	"errors"
	"io"
	"path"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/rpm"
)

// rpm reads an rpm package. Only the digest at its end shows that the members are sound, so with an
// error it returns none.
func (r *reader) rpm(file *io.SectionReader) (*facts.Archive, error) {
	pkg, err := rpm.Open(r.watch(io.NewSectionReader(file, 0, file.Size())))
	if err != nil {
		return nil, err
	}
	var members facts.Layer
	if !pkg.IsSource {
		members, err = r.rpmMembers(pkg)
		if err != nil {
			return nil, err
		}
	}
	if err := pkg.Verify(); err != nil {
		return nil, err
	}
	return oneLayer(r.withRecord(members, pkg.Name, pkg.Version+"-"+pkg.Release)), nil
}

func (r *reader) rpmMembers(pkg *rpm.Package) (facts.Layer, error) {
	expanded, err := decompress(pkg.Payload)
	if err != nil {
		return nil, err
	}
	defer expanded.Close()
	content := r.newSpool()
	defer content.close()
	var members facts.Layer
	err = pkg.Each(expanded, func(entry rpm.Entry) error {
		for _, name := range entry.Names {
			if err := errors.Join(r.ctx.Err(), r.checkNames(name, entry.Link)); err != nil {
				return err
			}
		}
		content.reset(entry.Content)
		members = append(members, r.rpmEntry(entry, io.NewSectionReader(content, 0, entry.Size))...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return members, expectZeros(expanded)
}

// rpmEntry returns a member for each name of a file.
func (r *reader) rpmEntry(entry rpm.Entry, content *io.SectionReader) facts.Layer {
	member := facts.Member{Path: r.mostTellingName(entry.Names)}
	switch entry.Type {
	case rpm.Regular:
		member.File = r.memberFacts(member.Path, content)
	case rpm.Folder:
		member.Type = facts.Folder
	case rpm.Symlink:
		member.Type = facts.Symlink
		member.Link = entry.Link
	default:
		member.Type = facts.Special
	}
	members := facts.Layer{member}
	for _, name := range entry.Names {
		if name != member.Path {
			members = append(members, facts.Member{Path: name, Type: facts.HardLink, Link: member.Path})
		}
	}
	return members
}

// mostTellingName chooses the name under which a file with several is read, since that decides how
// closely it is looked at.
func (r *reader) mostTellingName(names []string) string {
	isNotable := func(name string) bool { return facts.IsNotable(path.Base(name)) }
	for _, isTelling := range []func(string) bool{facts.IsMetadata, isNotable, r.needsContent} {
		if i := slices.IndexFunc(names, isTelling); i >= 0 {
			return names[i]
		}
	}
	return names[0]
}
