// Package view lays results out for a terminal, as Markdown, and as JSON.
//
// Each command has a file that turns its result into a [Document]. text.go and markdown.go write
// documents out. They alone escape text, so no name from a scanned file can act on a terminal or
// become markup.
package view

import (
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/internal/flaghint"
	"github.com/gpu-agent/gpu-agent/internal/printable"
)

// Document is a list of blocks. All its text is made safe when it is written.
type Document struct {
	blocks []block
	// leastWidth is set where a table was laid out for a width, and would be garbled in less.
	leastWidth int
}

type blockKind int

const (
	headingBlock blockKind = iota
	paragraphBlock
	detailBlock  // a paragraph that is indented under a heading
	itemBlock    // an item of a list
	commandBlock // a shell command under an item; it is never wrapped, so that it can be copied
	tableBlock
	footnoteBlock // one of the closing lines, which stand together
)

type block struct {
	kind blockKind
	text string
	// textForProgram is the text without the names of flags. It is empty if nothing else is left.
	textForProgram string
	rows           [][]string // of a table; the first is the header
}

// add adds a block. Where its text quotes a finding, that gets the name of the flag that it speaks of.
func (d *Document) add(kind blockKind, text string) {
	d.blocks = append(d.blocks, block{kind: kind, text: flaghint.AddToReport(text), textForProgram: text})
}

// commandHint adds a footnote that is of use only at a command line.
func (d *Document) commandHint(text string) {
	d.blocks = append(d.blocks, block{kind: footnoteBlock, text: text})
}

// ForProgram returns the document for a program to pass on to its users, who have no command line.
func (d *Document) ForProgram() *Document {
	reworded := &Document{leastWidth: d.leastWidth}
	for _, b := range d.blocks {
		b.text = b.textForProgram
		if b.text != "" || b.kind == tableBlock {
			reworded.blocks = append(reworded.blocks, b)
		}
	}
	return reworded
}

func (d *Document) heading(format string, args ...any) {
	d.add(headingBlock, fmt.Sprintf(format, args...))
}

func (d *Document) paragraph(text string) { d.add(paragraphBlock, text) }
func (d *Document) detail(text string)    { d.add(detailBlock, text) }
func (d *Document) item(text string)      { d.add(itemBlock, text) }
func (d *Document) footnote(text string)  { d.add(footnoteBlock, text) }

// command adds a command to be copied, in which no word may change.
func (d *Document) command(text string) {
	d.blocks = append(d.blocks, block{kind: commandBlock, text: text, textForProgram: text})
}

// table adds rows under a header, less the columns that are empty in all of them.
func (d *Document) table(header []string, rows [][]string) {
	all := append([][]string{header}, rows...)
	kept := make([][]string, len(all))
	for column := range header {
		filled := slices.ContainsFunc(rows, func(row []string) bool { return row[column] != "" })
		if !filled {
			continue
		}
		for i, row := range all {
			kept[i] = append(kept[i], row[column])
		}
	}
	if len(kept[0]) > 0 {
		d.blocks = append(d.blocks, block{kind: tableBlock, rows: kept})
	}
}

// Safe escapes whatever a terminal would act on, or that would reorder text.
func Safe(text string) string { return printable.Text(text) }
