package codeobj

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/gpu-agent/gpu-agent/internal/limits"
)

const magicAr = "!<arch>\n"

// ar reads the members of a static archive.
func (p *parser) ar(s span) error {
	const headerSize = 60
	for at := uint64(len(magicAr)); at < uint64(s.size) && !p.SkipLinkInputs; {
		h, err := s.bytes("a member's header", at, headerSize)
		if err != nil {
			return err
		}
		size, err := strconv.ParseUint(string(bytes.TrimSpace(h[48:58])), 10, 63)
		if err != nil || string(h[58:]) != "`\n" {
			return fmt.Errorf("corrupt archive: no member starts at offset %d", at)
		}
		member, err := s.sub("a member", at+headerSize, size)
		if err == nil {
			err = p.member(member)
		}
		if err != nil {
			return fmt.Errorf("member at offset %d: %w", at, err)
		}
		at += headerSize + size + size&1
	}
	return nil
}

func (p *parser) member(s span) error {
	if head, err := s.upTo(0, 4); string(head) != magicELF {
		return err
	}
	h, err := readELFHeader(s)
	switch {
	case err != nil || !h.is64 || !h.littleEndian:
		return err
	case h.machine != machineAMDGPU:
		return p.hostObject(s, h)
	}
	o, err := p.codeObject(s, h)
	if err != nil {
		return err
	}
	return p.add(Bundle{Objects: []Object{o}})
}

// hostObject reads a relocatable host file. With -fgpu-rdc, clang's old driver gives it one
// section of bitcode for each target, named after the entry that it will become.
func (p *parser) hostObject(s span, h elfHeader) error {
	if p.SkipLinkInputs {
		return nil
	}
	sections, err := readSections(s, h)
	if err != nil {
		return err
	}
	var bitcode []Object
	for _, sec := range sections {
		id, ok := bytes.CutPrefix(sec.name, []byte(magicBundle))
		if !ok || len(bitcode) == limits.BundleEntries {
			continue
		}
		id, _, _ = bytes.Cut(id[:min(len(id), limits.NameBytes)], []byte{0})
		o, isAMD, err := p.label(id)
		if err != nil {
			return err
		}
		if isAMD {
			o.Kind, o.Target = Bitcode, o.Label
			bitcode = append(bitcode, o)
		}
	}
	if bitcode != nil {
		return p.add(Bundle{Container: Plain, Objects: bitcode})
	}
	return p.codeSections(s, sections)
}
