// Package view lays results out for a terminal, and as Markdown.
package view

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

const width = 100

// Doc is a list of blocks. All its text is made safe when it is written.
type Doc struct{ blocks []block }

type kind int

const (
	heading kind = iota
	paragraph
	item
	command
	table
)

type block struct {
	kind   kind
	indent int
	text   string
	rows   [][]string // the first is the header
}

func (d *Doc) heading(format string, args ...any) {
	d.blocks = append(d.blocks, block{kind: heading, text: fmt.Sprintf(format, args...)})
}

func (d *Doc) add(k kind, indent int, text string) {
	d.blocks = append(d.blocks, block{kind: k, indent: indent, text: text})
}

// table adds rows under a header, less the columns that are empty in all of them.
func (d *Doc) table(header []string, rows [][]string) {
	kept := make([][]string, len(rows)+1)
	for column, title := range header {
		for _, row := range rows {
			if row[column] == "" {
				continue
			}
			kept[0] = append(kept[0], title)
			for i, row := range rows {
				kept[i+1] = append(kept[i+1], row[column])
			}
			break
		}
	}
	if kept[0] != nil {
		d.blocks = append(d.blocks, block{kind: table, indent: 1, rows: kept})
	}
}

// Safe escapes whatever a terminal would act on, or that would reorder text.
func Safe(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	quoted := strconv.Quote(text)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

var colours = map[string]string{"loads": "32", "ready": "32", "at-risk": "33", "unknown": "33", "fails": "31", "lost": "31"}

// WriteText writes the document in 100 columns, in colour if w is a terminal. Only a path or
// another single word that is longer than that runs over, so that it can be copied.
func (d *Doc) WriteText(w io.Writer) error {
	file, _ := w.(*os.File)
	colour := file != nil && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	paint := func(word string) string {
		if code := colours[strings.TrimRight(word, ":,")]; colour && code != "" {
			return "\x1b[1;" + code + "m" + word + "\x1b[0m"
		}
		return word
	}
	out := bufio.NewWriter(w)
	for i, b := range d.blocks {
		margin := strings.Repeat("  ", b.indent)
		switch b.kind {
		case heading:
			if i > 0 {
				fmt.Fprintln(out)
			}
			writeWrapped(out, "", "  ", b.text, paint)
		case paragraph:
			writeWrapped(out, margin, margin, b.text, nil)
		case item:
			writeWrapped(out, margin+"- ", margin+"  ", b.text, nil)
		case command:
			fmt.Fprintln(out, margin+Safe(b.text))
		case table:
			writeTable(out, margin, b.rows, paint)
		}
	}
	return out.Flush()
}

func wrap(text string, first, rest int) []string {
	var lines []string
	for room := first; utf8.RuneCountInString(text) > room; room = rest {
		cut := strings.LastIndexByte(text[:room+1], ' ')
		if cut <= 0 {
			if cut = strings.IndexByte(text[1:], ' ') + 1; cut == 0 {
				break
			}
		}
		lines, text = append(lines, text[:cut]), text[cut+1:]
	}
	return append(lines, text)
}

func writeWrapped(out io.Writer, first, rest, text string, paint func(string) string) {
	for _, line := range wrap(Safe(text), width-len(first), width-len(rest)) {
		if words := strings.Split(line, " "); paint != nil {
			words[0], words[len(words)-1] = paint(words[0]), paint(words[len(words)-1])
			line = strings.Join(words, " ")
		}
		fmt.Fprintln(out, first+line)
		first = rest
	}
}

// writeTable narrows the widest columns until the table fits, and wraps their cells.
func writeTable(out io.Writer, margin string, rows [][]string, paint func(string) string) {
	widths := make([]int, len(rows[0]))
	total := len(margin) + 2*(len(widths)-1)
	for column := range widths {
		for _, row := range rows {
			row[column] = Safe(row[column])
			widths[column] = min(max(widths[column], utf8.RuneCountInString(row[column])), width)
		}
		total += widths[column]
	}
	for ; total > width; total-- {
		widest := 0
		for column := range widths {
			if widths[column] > widths[widest] {
				widest = column
			}
		}
		widths[widest]--
	}
	for _, row := range rows {
		cells, height := make([][]string, len(row)), 1
		for column, text := range row {
			cells[column] = wrap(text, widths[column], widths[column])
			height = max(height, len(cells[column]))
		}
		for n := range height {
			line := margin
			for column, cell := range cells {
				var text []rune
				if n < len(cell) {
					text = []rune(cell[n])
				}
				if over := len(text) - widths[column]; over > 0 { // the end of a path tells most
					text = append([]rune("…"), text[over+1:]...)
				}
				line += paint(string(text)) + strings.Repeat(" ", widths[column]-len(text)+2)
			}
			fmt.Fprintln(out, strings.TrimRight(line, " "))
		}
	}
}

// WriteMarkdown writes the document for a CI job's summary.
func (d *Doc) WriteMarkdown(w io.Writer) error {
	special := strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`,
		"~", `\~`, "$", `\$`, "#", `\#`, "&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "&#64;&#8203;", "://", `\://`)
	escape := func(text string) string { return special.Replace(Safe(text)) }
	out := bufio.NewWriter(w)
	for i, b := range d.blocks {
		if i > 0 && (b.kind != item || d.blocks[i-1].kind != item) {
			fmt.Fprintln(out)
		}
		switch b.kind {
		case heading:
			fmt.Fprintln(out, strings.Repeat("#", 2+min(i, 1)), escape(b.text))
		case paragraph:
			fmt.Fprintln(out, escape(b.text))
		case item:
			fmt.Fprintln(out, "-", escape(b.text))
		case command:
			fmt.Fprintln(out, "      "+Safe(b.text))
		case table:
			for n, row := range b.rows {
				for _, cell := range row {
					fmt.Fprint(out, "| ", escape(cell), " ")
				}
				if fmt.Fprintln(out, "|"); n == 0 {
					fmt.Fprintln(out, strings.Repeat("|---", len(row))+"|")
				}
			}
		}
	}
	return out.Flush()
}

// some lists the first few names, and counts the rest.
func some(names []string, n int) string {
	if len(names) > n+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:n], ", "), len(names)-n)
	}
	return strings.Join(names, ", ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

func size(bytes uint64) string {
	if bytes < 1<<30-1<<25 {
		return fmt.Sprintf("%d MiB", (bytes+1<<19)>>20)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(bytes)/(1<<30)), ".0") + " GiB"
}
