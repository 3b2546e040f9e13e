package view

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// WriteMarkdown writes the document for a CI job's summary.
func (d *Document) WriteMarkdown(w io.Writer) error {
	out := markdownWriter{Writer: bufio.NewWriter(w), escaper: newMarkdownEscaper()}
	for i, b := range d.blocks {
		first := i == 0
		continuesList := !first && b.kind == itemBlock && d.blocks[i-1].kind == itemBlock
		if !first && !continuesList {
			fmt.Fprintln(out)
		}
		out.block(b, first)
	}
	return out.Flush()
}

// newMarkdownEscaper keeps text from becoming markup, HTML, a link, or a mention of a user.
func newMarkdownEscaper() *strings.Replacer {
	replacements := []string{
		"&", "&amp;",
		"<", "&lt;",
		">", "&gt;",
		"@", "&#64;&#8203;", // a space of no width ends the mention
		"://", `\://`,
		"www.", `www\.`, // GitHub makes a link of that too
	}
	for _, markup := range "\\`*_[]|~$#" {
		replacements = append(replacements, string(markup), `\`+string(markup))
	}
	return strings.NewReplacer(replacements...)
}

type markdownWriter struct {
	*bufio.Writer
	escaper *strings.Replacer
}

func (out markdownWriter) escape(text string) string {
	return out.escaper.Replace(Safe(text))
}

func (out markdownWriter) block(b block, first bool) {
	switch b.kind {
	case headingBlock:
		level := "###"
		if first {
			level = "##"
		}
		fmt.Fprintln(out, level, out.escape(b.text))
	case paragraphBlock, detailBlock, footnoteBlock:
		fmt.Fprintln(out, out.escape(b.text))
	case itemBlock:
		fmt.Fprintln(out, "-", out.escape(b.text))
	case commandBlock:
		// So deep an indent makes it code, inside the item above.
		fmt.Fprintln(out, commandIndent+Safe(b.text))
	case tableBlock:
		header := b.rows[0]
		out.row(header)
		fmt.Fprintln(out, strings.Repeat("|---", len(header))+"|")
		for _, row := range b.rows[1:] {
			out.row(row)
		}
	}
}

func (out markdownWriter) row(cells []string) {
	for _, cell := range cells {
		fmt.Fprint(out, "| ", out.escape(cell), " ")
	}
	fmt.Fprintln(out, "|")
}
