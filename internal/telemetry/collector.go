package telemetry

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/gpu-agent/gpu-agent/internal/sysfs/attr"
)

// collector gathers readings from the files of one card. The first source of a series wins.
type collector struct {
	root fs.FS
	dir  string // the card's folder
	// cache holds the files that need not be read again: those with a fixed value and, as nil, those
	// that the card lacks. Without a cache every file is read.
	cache map[string][]byte

	readings []Reading
	errs     []error
}

// find returns the reading of a series, or nil.
func (c *collector) find(m *Metric, labels labelValues) *Reading {
	for i := range c.readings {
		if reading := &c.readings[i]; reading.Metric == m && reading.Labels == labels {
			return reading
		}
	}
	return nil
}

// add appends a reading, unless its series has one.
func (c *collector) add(m *Metric, value float64, labels ...string) {
	reading := Reading{Metric: m, Value: value}
	copy(reading.Labels[:], labels)
	c.addReading(reading)
}

func (c *collector) addReading(reading Reading) {
	if c.find(reading.Metric, reading.Labels) == nil {
		c.readings = append(c.readings, reading)
	}
}

// noSample is how the driver says that a sensor is absent, or that the card is busy or in reset.
var noSample = []syscall.Errno{
	syscall.EPERM, syscall.EBUSY, syscall.EINVAL, syscall.EOPNOTSUPP, syscall.ENODATA, syscall.ENODEV, syscall.EAGAIN,
	attr.ENOTSUPP,
}

// readFile returns a file of the card, or false. It keeps the error, unless that is an ordinary
// way to have no value.
func (c *collector) readFile(name string) ([]byte, bool) {
	if data, cached := c.cache[name]; cached {
		return data, data != nil
	}
	data, err := fs.ReadFile(c.root, c.dir+"/"+name)
	if err == nil {
		return data, true
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		c.cacheFile(name, nil)
	case !slices.Contains(noSample, errno):
		c.errs = append(c.errs, err)
	}
	return nil, false
}

// readValue is readFile for a file that is never blank if it has a value. Where the firmware fails it,
// the driver gives some files as a bare newline, such as power1_cap, and others as empty.
func (c *collector) readValue(name string) ([]byte, bool) {
	data, ok := c.readFile(name)
	return data, ok && len(bytes.TrimSpace(data)) > 0
}

func (c *collector) cacheFile(name string, data []byte) {
	if c.cache != nil {
		c.cache[name] = data
	}
}

// reportGarbled keeps the error of a file that was read but could not be understood.
func (c *collector) reportGarbled(name string, err error) {
	c.errs = append(c.errs, fmt.Errorf("%s/%s: %w", c.dir, name, err))
}

// validUTF8 makes text from a file fit for a label.
func validUTF8(text string) string { return strings.ToValidUTF8(text, "") }

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
