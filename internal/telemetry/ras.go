package telemetry

import (
	"errors"
	"io/fs"
	"strconv"
	"strings"

	"github.com/gpu-agent/gpu-agent/internal/health"
)

// errorKinds spells out the keys of a file of error counts.
var errorKinds = map[string]string{"ce": "correctable", "ue": health.Uncorrectable, "de": health.Deferred}

// pageStates spells out the flags of gpu_vram_bad_pages.
var pageStates = []struct{ flag, name string }{
	{flag: "R", name: "retired"},
	{flag: "P", name: "pending"},
	{flag: "F", name: health.Unreservable},
}

// countsUncorrected reports whether a reading is a count of errors that the card could not correct.
func countsUncorrected(r Reading) bool {
	kind := r.Labels[1]
	return r.Metric == eccErrors && (kind == health.Uncorrectable || kind == health.Deferred)
}

// readErrorCounters reads the files that touch the hardware's error registers. Most are in ras/,
// for reliability, availability and serviceability.
func (c *collector) readErrorCounters() {
	entries, _ := fs.ReadDir(c.root, c.dir+"/ras")
	for _, entry := range entries {
		if block, ok := countedBlock(entry.Name()); ok {
			c.readErrorCounts(validUTF8(block), "ras/"+entry.Name())
		}
	}
	c.readBadPages()
}

// countedBlock returns the block of the chip whose errors a file counts: "umc" for umc_err_count.
// Newer drivers count those of the MI300 series another way, and name the file aca_umc.
func countedBlock(file string) (block string, ok bool) {
	block = strings.TrimSuffix(file, "_err_count")
	block = strings.TrimPrefix(block, "aca_")
	return block, block != file
}

// readErrorCounts reads a file with lines such as "ue: 0".
func (c *collector) readErrorCounts(block, file string) {
	data, ok := c.readValue(file)
	text := string(data)
	if !ok || strings.HasPrefix(text, "Query currently inaccessible") {
		return
	}
	found := false
	for line := range strings.Lines(text) {
		key, digits, _ := strings.Cut(line, ":")
		kind, known := errorKinds[key]
		count, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 64)
		if known && err == nil {
			found = true
			c.add(eccErrors, float64(count), block, kind)
		}
	}
	if !found {
		c.reportGarbled(file, errors.New("it holds no count"))
	}
}

// readBadPages counts the lines, "page : size : flag", that have each flag.
func (c *collector) readBadPages() {
	data, ok := c.readFile("ras/gpu_vram_bad_pages")
	if !ok {
		return
	}
	text := string(data)
	for _, state := range pageStates {
		c.add(badPages, float64(strings.Count(text, ": "+state.flag)), state.name)
	}
}
