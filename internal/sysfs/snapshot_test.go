package sysfs_test

import (
	"compress/gzip"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func encode(t *testing.T, s *sysfs.Snapshot) string {
	var text strings.Builder
	testenv.Check(t, s.Encode(&text))
	return text.String()
}

func decode(text string) (*sysfs.Snapshot, error) { return sysfs.Decode(strings.NewReader(text)) }

// snapshotText puts the header and the end around some lines.
func snapshotText(lines ...string) string {
	return "gpu-agent snapshot 1\n" + strings.Join(lines, "\n") + "\nend\n"
}

func TestAnyNameAndContentSurvive(t *testing.T) {
	const alphabet = "a \"\\\n\r\t#\x00\x80\xffé"
	random := rand.New(rand.NewPCG(5, 6))
	noise := func(longest int) string {
		text := make([]byte, 1+random.IntN(longest))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	for range 300 {
		name := noise(6) + "/" + noise(6)
		data := noise(50)
		original := sysfs.NewSnapshot()
		testenv.Check(t, original.SetFile("sys/"+name, data))
		testenv.Check(t, original.SetLink("sys/link", name))
		testenv.Check(t, original.SetError("sys/denied", syscall.EPERM))

		decoded := testenv.Must(decode(encode(t, original)))
		testenv.Equal(t, name, string(testenv.Must(decoded.ReadFile("sys/link"))), data)
		if _, err := decoded.ReadFile("sys/denied"); !errors.Is(err, syscall.EPERM) {
			t.Errorf("the denied file gives %v", err)
		}
	}
}

func quoted(text string) string { return "> " + strings.ReplaceAll(text, "\n", "\n> ") }

func gzipped(t *testing.T, text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	testenv.Must(w.Write([]byte(text)))
	testenv.Check(t, w.Close())
	return packed.String()
}

func TestEveryErrnoSurvives(t *testing.T) {
	const lastOfTheKernel = 531
	for errno := syscall.Errno(1); errno <= lastOfTheKernel; errno++ {
		original := sysfs.NewSnapshot()
		testenv.Check(t, original.SetError("sys/x", errno))
		_, err := testenv.Must(decode(encode(t, original))).ReadFile("sys/x")
		if !errors.Is(err, errno) {
			t.Errorf("errno %d became %v", errno, err)
		}
	}
	for name, errno := range map[string]syscall.Errno{"EOPNOTSUPP": 95, "EWOULDBLOCK": 11, "ENOTSUPP": 524, "": 5} {
		_, err := testenv.Must(decode(snapshotText("dir sys", "fail x "+name))).ReadFile("sys/x")
		if !errors.Is(err, errno) {
			t.Errorf("%s became %v", name, err)
		}
	}
}

func TestAsEditorsSaveIt(t *testing.T) {
	clean := specimen.Read(t, specimen.Fixture("mi210"))
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, text := range map[string]string{
		"fenced":               "```text\n" + clean + "```\n",
		"quoted":               quoted(clean),
		"quoted twice, fenced": quoted(quoted("~~~\n" + clean + "~~~")),
		"gzipped":              gzipped(t, clean),
		"CRLF":                 strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":                  "\ufeff" + clean,
		"no last newline":      strings.TrimSpace(clean),
		"UTF-16":               testenv.Must(utf16.String(clean)),
		"spaces and comments":  "# node 7\n\n" + strings.ReplaceAll(clean, "\n", " \n\n\t"),
	} {
		testenv.Equal(t, name, encode(t, testenv.Must(decode(text))), clean)
	}
}

func TestACutIsNoticed(t *testing.T) {
	clean := specimen.Read(t, specimen.Fixture("mi210"))
	for length := len("gpu-agent snapshot 1\n"); length < len(clean)-1; length += 7 {
		if _, err := decode(clean[:length]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("cut at %d: %v", length, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	clean := specimen.Read(t, specimen.Fixture("mi210"))
	for want, text := range map[string]string{
		"upgrade gpu-agent":          strings.Replace(clean, "snapshot 1", "snapshot 2", 1),
		"not a snapshot":             `{"gpus": []}`,
		"one snapshot":               clean + clean,
		"text before":                "Here is mine:\n" + clean,
		"cut short":                  gzipped(t, clean)[:200],
		`"x" is in its folder twice`: snapshotText("dir sys", `file x "1"`, "dir sys", "fail x EIO"),
		`"y" is in its folder twice`: snapshotText("dir sys/y", "dir sys", "link y z"),
		"not the name of an error":   snapshotText("dir sys", "fail x EBUSSY"),
		"line 2":                     snapshotText("dir ../etc"),
		"line 3":                     snapshotText("dir sys", `file ../x ""`),
		"past the limit":             snapshotText("dir " + strings.Repeat("a/", 5000) + "a"),
	} {
		if _, err := decode(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestLinksLeadNowhereOutside(t *testing.T) {
	outside := t.TempDir()
	snapshot := testenv.Must(decode(snapshotText(
		"dir sys",
		"  link out "+outside,
		"  link loop loop",
		"dir sys/out",
		`  file planted "x"`)))
	testenv.Check(t, snapshot.Extract(t.TempDir()))
	testenv.Equal(t, "files outside", len(testenv.Must(os.ReadDir(outside))), 0)
	if _, err := snapshot.ReadFile("sys/loop"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gives %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(specimen.Read(f, specimen.Fixture("hd5870")))
	f.Add(snapshotText(`dir "a b"`, "fail x EPERM", "link y ../z"))
	f.Fuzz(func(t *testing.T, text string) {
		if snapshot, err := decode(text); err == nil {
			once := encode(t, snapshot)
			testenv.Equal(t, "encoded again", encode(t, testenv.Must(decode(once))), once)
		}
	})
}
