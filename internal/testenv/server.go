package testenv

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Process is a program that runs until the test ends.
type Process struct {
	*exec.Cmd
	log  string
	done chan struct{}
}

// Start runs a program in the background. Its output is shown if the test fails.
func Start(t testing.TB, name string, args ...string) *Process {
	t.Helper()
	p := &Process{exec.CommandContext(context.Background(), Tool(t, name), args...), filepath.Join(t.TempDir(), "log"), make(chan struct{})}
	log := Must(os.Create(p.log))
	defer log.Close()
	p.Stdout, p.Stderr, p.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.Wait() // ProcessState has the outcome
	}()
	t.Cleanup(func() {
		if p.Stop(syscall.SIGKILL); t.Failed() {
			text := p.Log()
			t.Logf("%s said:\n%s", filepath.Base(name), text[max(0, len(text)-2500):])
		}
	})
	return p
}

// Stop signals the program and its children, and returns its exit status.
func (p *Process) Stop(signal syscall.Signal) int {
	select {
	case <-p.done:
	default:
		_ = syscall.Kill(-p.Process.Pid, signal) // it may just have ended
		<-p.done
	}
	return p.ProcessState.ExitCode()
}

// Log returns the program's output so far.
func (p *Process) Log() string { return string(Must(os.ReadFile(p.log))) }

// Address returns a free address on loopback.
func Address(t testing.TB) string {
	t.Helper()
	l := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

// Get returns the body of a URL. Any status but 200 is an error.
func Get(url string) (string, error) {
	response, err := http.DefaultClient.Do(Must(http.NewRequestWithContext(context.Background(), http.MethodGet, url, nil)))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// Await waits until a URL answers.
func Await(t testing.TB, url string) {
	t.Helper()
	Eventually(t, func() error {
		_, err := Get(url)
		return err
	})
}

// Agent is a running "gpu-agent serve".
type Agent struct {
	*Process
	URL string
}

// Serve starts the daemon as the unit and the chart do, and waits until it is ready.
func Serve(t testing.TB, binary string, args ...string) *Agent {
	t.Helper()
	address := Address(t)
	a := &Agent{Start(t, "env", append([]string{"GOMAXPROCS=2", "GOGC=25", binary, "serve", "--web.listen-address", address}, args...)...), "http://" + address}
	Await(t, a.URL+"/readyz")
	return a
}
