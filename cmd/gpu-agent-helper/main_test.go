package main

import (
	"context"
	"io"
	"io/fs"
	"net"
	"os"
	"testing"

	"github.com/gpu-agent/gpu-agent/internal/specimen"
	"github.com/gpu-agent/gpu-agent/internal/testenv"
)

func permissionsOf(path string) fs.FileMode { return testenv.Must(os.Stat(path)).Mode().Perm() }

func TestShareAndUndo(t *testing.T) {
	folder := t.TempDir()
	testenv.Check(t, os.Chmod(folder, 0o700))
	ours := specimen.Write(t, folder+"/ours", "")
	specimen.Write(t, folder+"/theirs", "")

	testenv.Check(t, run(t.Context(), []string{"share", folder}))
	testenv.Equal(t, "a shared folder", permissionsOf(folder), 0o770)

	for range 2 {
		testenv.Check(t, run(t.Context(), []string{"remove", ours}))
		testenv.Check(t, run(t.Context(), []string{"unshare", folder}))
	}
	testenv.Equal(t, "the folder afterwards", permissionsOf(folder), 0o750)
	testenv.Equal(t, "its files", testenv.Must(fs.Glob(os.DirFS(folder), "*")), []string{"theirs"})
}

func TestBadCalls(t *testing.T) {
	missing := t.TempDir() + "/missing"
	for _, args := range [][]string{nil, {"share"}, {"share", missing}, {"relay", missing}, {"other", missing}} {
		if run(t.Context(), args) == nil {
			t.Errorf("%q gave no error", args)
		}
	}
}

func TestRelayOutlivesItsTarget(t *testing.T) {
	t.Chdir(t.TempDir()) // the path of a socket must be short
	specimen.Write(t, "./from", "left by an earlier relay")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- run(ctx, []string{"relay", "from", "to"}) }()

	var client net.Conn
	dial := func() (err error) {
		client, err = new(net.Dialer).DialContext(ctx, "unix", "from")
		return err
	}
	testenv.Eventually(t, dial)
	testenv.Equal(t, "the answer with no target", string(testenv.Must(io.ReadAll(client))), "")
	testenv.Equal(t, "the socket", permissionsOf("from"), 0o660)
	testenv.Check(t, client.Close())

	target := testenv.Must(new(net.ListenConfig).Listen(ctx, "unix", "to"))
	defer target.Close()
	testenv.Check(t, dial())
	server := testenv.Must(target.Accept())
	testenv.Must(server.Write([]byte("hello")))
	testenv.Must(io.CopyN(client, client, int64(len("hello"))))
	testenv.Check(t, client.Close())
	testenv.Equal(t, "the echo", string(testenv.Must(io.ReadAll(server))), "hello")
	testenv.Check(t, server.Close())

	stop()
	testenv.Check(t, <-ended)
}
