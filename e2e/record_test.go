package e2e

import (
	"strings"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

// TestRecordWritesTheCommittedAnswers records a part of each table of testdata/truth anew. It leaves out
// kpack.tsv, whose one runtime no distribution packages.
func TestRecordWritesTheCommittedAnswers(t *testing.T) {
	const runtime = "6.3" // Its version is pinned, so its answers stay the same.
	testenv.Oracle(t, "setup", runtime)
	for table, gpu := range map[string]string{"pairs": "gfx1201", "files": "gfx1101", "scenarios": "gfx1036"} {
		t.Run(table, func(t *testing.T) {
			record := testenv.Repo("tools", "oracle", "record")
			out := testenv.Run(t, record, table, "--runtime", runtime, "--gpu", gpu)
			got := testenv.Table(t, specimen.Write(t, t.TempDir()+"/table", out))

			var want []map[string]string
			for _, row := range testenv.Table(t, testenv.Repo("testdata", "truth", table+".tsv")) {
				hasGPU := row["gpu"] == gpu || strings.Contains(row["gpus"], gpu)
				if hasGPU && row[runtime] != "." {
					want = append(want, withoutOtherRuntimes(row, runtime))
				}
			}
			testenv.Equal(t, "rows", got, want)
		})
	}
}

// withoutOtherRuntimes drops the columns that are named after a version, except for one.
func withoutOtherRuntimes(row map[string]string, runtime string) map[string]string {
	kept := map[string]string{}
	for column, value := range row {
		if column == runtime || !strings.Contains(column, ".") {
			kept[column] = value
		}
	}
	return kept
}
