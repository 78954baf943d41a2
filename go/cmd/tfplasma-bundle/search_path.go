package main

import (
	"bytes"
	"debug/elf"
	"errors"
)

// setSearchPath changes the folders in which a program looks for libraries to just path. file is the parsed form
// of program, whose bytes it overwrites. That needs no linker, because go/tf gives every program a longer path.
func setSearchPath(file *elf.File, program []byte, path string) error {
	const entrySize, valueOffset = 16, 8 // An entry of the dynamic section is a tag and a value.
	dynamic := file.SectionByType(elf.SHT_DYNAMIC)
	if file.Class != elf.ELFCLASS64 || int(dynamic.Link) >= len(file.Sections) {
		return errors.New("the program is not a well-formed 64-bit one")
	}
	entries, texts := bytesOf(dynamic, program), bytesOf(file.Sections[dynamic.Link], program)
	for ; len(entries) >= entrySize; entries = entries[entrySize:] {
		if tag := elf.DynTag(file.ByteOrder.Uint64(entries)); tag != elf.DT_RUNPATH && tag != elf.DT_RPATH {
			continue
		}
		old := texts[min(file.ByteOrder.Uint64(entries[valueOffset:]), uint64(len(texts))):]
		if bytes.IndexByte(old, 0) < len(path) {
			break
		}
		copy(old, path+"\x00")
		// Unlike DT_RUNPATH, this comes before LD_LIBRARY_PATH, which may have another TensorFlow.
		file.ByteOrder.PutUint64(entries, uint64(elf.DT_RPATH))
		return nil
	}
	return errors.New("the program has no room for its libraries' path: link it with -ldflags=-r=/any/long/path")
}

// bytesOf returns the part of program that is the section, or nil if that lies outside it.
func bytesOf(section *elf.Section, program []byte) []byte {
	if size := uint64(len(program)); section.Offset > size || section.FileSize > size-section.Offset {
		return nil
	}
	return program[section.Offset:][:section.FileSize]
}
