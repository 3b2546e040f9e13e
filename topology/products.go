package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/gpu-agent/gpu-agent/internal/phrase"
	"github.com/gpu-agent/gpu-agent/isa"
)

// product is a name under which a chip is known.
type product struct {
	name string
	chip *chip
}

func (p product) gpu() GPU {
	return GPU{Name: p.name, Target: isa.Target{Processor: p.chip.processor}, Integrated: new(p.chip.integrated)}
}

// allProducts returns each chip's own name, and those of its products and models.
func allProducts() []product {
	var all []product
	for i := range chips {
		c := &chips[i]
		for name := range strings.SplitSeq(c.name+", "+c.products, ", ") {
			if name != "" {
				all = append(all, product{name: name, chip: c})
			}
		}
	}
	for _, m := range models {
		all = append(all, product{name: m.name, chip: new(chipByID(m.id))})
	}
	return all
}

// productNamed returns the GPU that a product's name stands for.
func productNamed(name string) (GPU, error) {
	matches := productsNamed(name)
	if len(matches) == 0 {
		return GPU{}, fmt.Errorf("%q is not a known GPU; %s", name, hintFor(name))
	}
	var choices []string
	for i, match := range matches {
		sameProcessor := func(other product) bool { return other.chip.processor == match.chip.processor }
		if !slices.ContainsFunc(matches[:i], sameProcessor) {
			choices = append(choices, match.chip.processor+" ("+match.chip.name+")")
		}
	}
	if len(choices) > 1 {
		const format = "%q is the name of several GPUs; name one of them: %s"
		return GPU{}, fmt.Errorf(format, name, strings.Join(choices, ", "))
	}
	return matches[0].gpu(), nil
}

// productsNamed returns the products that have a name in full, or else in short.
func productsNamed(name string) []product {
	if cpu, graphics, isRyzen := cutRyzen(name); isRyzen {
		if c := chipOfRyzen(cpu); c != nil {
			return []product{{name: name, chip: c}}
		}
		name = graphics
	}
	// lspci gives the chip, and then its products in brackets.
	if chip, _, found := strings.Cut(name, "[Radeon"); found {
		name = chip
	}
	if fullKey(name) == "graphics" {
		return namelessProducts()
	}
	index := productIndex()
	if matches := index.byFullKey[fullKey(name)]; len(matches) > 0 {
		return matches
	}
	return index.byShortKey[shortKey(name)]
}

type productsByKey struct {
	byFullKey, byShortKey map[string][]product
}

// productIndex is built when the first product is named.
var productIndex = sync.OnceValue(func() productsByKey {
	index := productsByKey{byFullKey: map[string][]product{}, byShortKey: map[string][]product{}}
	for _, p := range allProducts() {
		full := fullKey(p.name)
		short := shortKey(p.name)
		index.byFullKey[full] = append(index.byFullKey[full], p)
		index.byShortKey[short] = append(index.byShortKey[short], p)
	}
	return index
})

// namelessProducts returns the APUs, which drivers call "AMD Radeon Graphics" for want of a name.
func namelessProducts() []product {
	var nameless []product
	for i := range chips {
		c := &chips[i]
		if c.integrated && kfdSupportOf(c.processor) == alwaysSupported && !Partitionable(c.processor) {
			nameless = append(nameless, product{name: c.name, chip: c})
		}
	}
	return nameless
}

// fullKey reduces "AMD Radeon RX 7900 XTX" and "rx7900xtx" to the same text.
func fullKey(name string) string {
	key := strings.Map(lowerAlphanumeric, withoutTrademarks(name))
	for _, brand := range []string{"amd", "radeon", "instinct"} {
		key = strings.TrimPrefix(key, brand)
	}
	return key
}

// shortKey also drops the series and the form, which people leave out. That can make two chips alike,
// as it does the Pro 5600M and the RX 5600M.
func shortKey(name string) string {
	key := fullKey(name)
	for _, series := range []string{"aipro", "pro", "rx"} {
		key = strings.TrimPrefix(key, series)
	}
	for _, form := range []string{"graphics", "series", "oam", "vf", "hf", "mxgpu", "10gb", "12gb", "48gb"} {
		key = strings.TrimSuffix(key, form)
	}
	return key
}

func withoutTrademarks(name string) string {
	for _, mark := range []string{"(TM)", "(tm)", "(R)", "™"} {
		name = strings.ReplaceAll(name, mark, "")
	}
	return name
}

// lowerAlphanumeric makes strings.Map keep only letters, in lower case, and digits.
func lowerAlphanumeric(r rune) rune {
	if unicode.IsLetter(r) || unicode.IsDigit(r) {
		return unicode.ToLower(r)
	}
	return -1
}

// hintFor suggests the right spelling of a name. It never offers a name that is merely near: one digit
// or letter more is another chip, and a verdict for that would mislead.
func hintFor(name string) string {
	wanted := spellingOf(name)
	var candidates []product
	for _, p := range isa.Processors() {
		candidates = append(candidates, product{name: p.Name, chip: &chip{processor: p.Name}})
	}
	candidates = slices.DeleteFunc(append(candidates, allProducts()...), func(p product) bool {
		return spellingOf(p.name) != wanted
	})
	isAnotherChip := func(p product) bool { return p.chip.processor != candidates[0].chip.processor }
	if len(candidates) == 0 || slices.ContainsFunc(candidates, isAnotherChip) {
		return "give its target, such as gfx1100, " + phrase.WhereTargetIs
	}
	// The candidates differ only in repeated letters, as XT and XTX do.
	lengthGap := func(p product) int {
		gap := len(shortKey(p.name)) - len(shortKey(name))
		return max(gap, -gap)
	}
	nearest := slices.MinFunc(candidates, func(a, b product) int { return lengthGap(a) - lengthGap(b) })
	return fmt.Sprintf("did you mean %q?", nearest.name)
}

// spelling is what is left of a name when letters are swapped or doubled, or O is typed for zero.
type spelling struct {
	digits  string // in order
	letters string // sorted, each once
}

func spellingOf(name string) spelling {
	var digits, letters []rune
	for _, r := range strings.ReplaceAll(shortKey(name), "o", "0") {
		if unicode.IsDigit(r) {
			digits = append(digits, r)
		} else {
			letters = append(letters, r)
		}
	}
	slices.Sort(letters)
	return spelling{digits: string(digits), letters: string(slices.Compact(letters))}
}

// ProductNames returns the names of the products that [ParseGPUs] takes, each as one word in lower
// case, such as "mi300x" and "rx7900xtx". They are sorted.
func ProductNames() []string {
	var names []string
	for _, c := range chips {
		// A chip with no products listed, such as the MI300A, goes by its own name.
		for name := range strings.SplitSeq(cmp.Or(c.products, c.name), ", ") {
			word := fullKey(name)
			if _, err := productNamed(word); err == nil {
				names = append(names, word)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
