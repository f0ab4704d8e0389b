package enginezip

import (
	"bytes"
	"debug/elf"
	"debug/macho"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

const headerSize = 20

// header keeps the start of what is written to it, which says what a program runs on.
type header struct{ bytes []byte }

func (h *header) Write(p []byte) (int, error) {
	h.bytes = append(h.bytes, p[:min(len(p), headerSize-len(h.bytes))]...)
	return len(p), nil
}

func headerOf(file io.ReaderAt) *header {
	start := make([]byte, headerSize)
	n, _ := file.ReadAt(start, 0) // what cannot be read is no program
	return &header{start[:n]}
}

func (h *header) isELF() bool {
	return len(h.bytes) == headerSize && bytes.HasPrefix(h.bytes, []byte(elf.ELFMAG))
}

func (h *header) isMachO() bool {
	return len(h.bytes) == headerSize && binary.LittleEndian.Uint32(h.bytes) == macho.Magic64
}

func (h *header) platform() string {
	switch {
	case h.isELF():
		return map[elf.Machine]string{
			elf.EM_X86_64: "linux_amd64", elf.EM_AARCH64: "linux_arm64", elf.EM_386: "linux_386", elf.EM_ARM: "linux_arm",
		}[elf.Machine(binary.LittleEndian.Uint16(h.bytes[18:]))]
	case h.isMachO():
		return map[macho.Cpu]string{macho.CpuAmd64: "darwin_amd64", macho.CpuArm64: "darwin_arm64"}[macho.Cpu(binary.LittleEndian.Uint32(h.bytes[4:]))]
	}
	return ""
}

// PlatformOf returns the platform of a bare program, or "" if that cannot be told.
func PlatformOf(program io.ReaderAt) string { return headerOf(program).platform() }

// checkWhole stands in for the checksums that a bare program lacks.
func checkWhole(program *io.SectionReader) error {
	cut, length := errors.New("the program is cut short or damaged"), uint64(program.Size())
	switch start := headerOf(program); {
	case start.isELF():
		file, err := elf.NewFile(program)
		if err != nil || slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Off+p.Filesz > length }) {
			return cut
		}
	case start.isMachO():
		file, err := macho.NewFile(program)
		if err != nil || slices.ContainsFunc(file.Loads, func(load macho.Load) bool {
			segment, ok := load.(*macho.Segment)
			return ok && segment.Offset+segment.Filesz > length
		}) {
			return cut
		}
	default:
		return errors.New("it is neither a zip archive nor a program for Linux or macOS")
	}
	return nil
}
