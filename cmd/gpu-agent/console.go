package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/cmd/gpu-agent/view"
	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/flaghint"
)

// console is where a command writes: results to out, and all else to log.
type console struct {
	out, log io.Writer
	// forProgram says that a program passes the log on to its users, so that messages name no flag.
	forProgram    bool
	showsProgress bool
	meter         view.Meter
}

// show writes a document as Markdown, or else for a terminal.
func (c *console) show(document *view.Document, format string) error {
	if format == formatMarkdown {
		return document.WriteMarkdown(c.out)
	}
	return document.WriteText(c.out)
}

// warn writes a message of one or more lines to the log. It may quote an argument that holds a password.
func (c *console) warn(message string) {
	if !c.forProgram {
		message = flaghint.Add(message)
	}
	for line := range strings.Lines(address.Scrub(message)) {
		fmt.Fprintln(c.log, "gpu-agent:", view.Safe(strings.TrimSuffix(line, "\n")))
	}
}

// eraseLine takes a terminal's cursor to the start of its line, and clears the line.
const eraseLine = "\r\x1b[K"

// progress returns the option that shows, on a terminal, how far a long read has come. Call
// eraseProgress before writing anything else.
func (c *console) progress() gpuagent.Option {
	if !view.IsTerminal(c.log) {
		return gpuagent.Option{}
	}
	return call.WithProgress(c.showProgress)
}

func (c *console) showProgress(files, bytes, totalBytes int64) {
	c.showsProgress = true
	fmt.Fprint(c.log, eraseLine, c.meter.Line(time.Now(), files, bytes, totalBytes))
}

func (c *console) eraseProgress() {
	if c.showsProgress {
		fmt.Fprint(c.log, eraseLine)
		c.showsProgress = false
	}
}

// checkedWriter keeps the first error of its writes.
type checkedWriter struct {
	writer io.Writer
	err    error
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.writer.Write(data)
	if w.err == nil {
		w.err = err
	}
	return n, err
}
