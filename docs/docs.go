// Package docs holds the pages of the manual that the program shows by itself.
//
// This package is not stable: it may change in any release. The module's api/stable.txt lists what is.
package docs

import _ "embed" // for the pages

// Findings is the page that describes the code of each finding, as Markdown.
//
//go:embed findings.md
var Findings string
