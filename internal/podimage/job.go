package podimage

import (
	"context"
	"fmt"
	"slices"

	gpuagent "github.com/gpu-agent/gpu-agent"
	"github.com/gpu-agent/gpu-agent/internal/address"
	"github.com/gpu-agent/gpu-agent/internal/call"
	"github.com/gpu-agent/gpu-agent/internal/facts"
	"github.com/gpu-agent/gpu-agent/internal/inspect"
	"github.com/gpu-agent/gpu-agent/software"
)

// job is all that a scan needs.
type job struct {
	manifest manifest
	platform string
	env      []string // those of the pod's variables that choose files, as NAME=VALUE

	// imageKey has the repository beside the digest. Anyone can push a copy of a private image's
	// manifest to a repository of their own, and the attached facts differ between the two.
	imageKey string
	stackKey string // the image, with those variables
	loginKey string // the image, as one login reads it
}

func newJob(found manifest, request Request) *job {
	j := &job{manifest: found, platform: request.Platform}
	for name, value := range request.Env {
		if inspect.ChoosesFiles(name) {
			j.env = append(j.env, name+"="+value)
		}
	}
	slices.Sort(j.env)
	j.imageKey = keyOf(found.visit.Place, found.digest, j.platform)
	j.stackKey = keyOf(j.imageKey, j.env)
	j.loginKey = keyOf(j.imageKey, found.login)
	return j
}

// variablesThatMatter sets a pod's variables over an image's, and leaves out those that no verdict reads.
func variablesThatMatter(ofImage, ofPod map[string]string) map[string]string {
	kept := map[string]string{}
	for _, env := range []map[string]string{ofImage, ofPod} {
		for name, value := range env {
			if software.IsGPUVariable(name) || inspect.ChoosesFiles(name) {
				kept[name] = value
			}
		}
	}
	return kept
}

// run scans the image. It gives an error in place of a stack that another try could better.
// It calls expect with the size of each layer that it is going to download.
func (j *job) run(ctx context.Context, expect func(bytes int64)) (*software.Stack, error) {
	var unread error
	unpack := func(ctx context.Context, _ facts.Source, opts facts.Options) (*facts.Archive, error) {
		opts.Expect = expect
		var archive *facts.Archive
		archive, unread = j.unpack(ctx, opts)
		return archive, unread
	}
	name := fmt.Sprintf("%s%s@%s", address.RegistryScheme, j.manifest.visit.Place, j.manifest.digest)
	stack, err := gpuagent.Inspect(ctx, []string{name},
		gpuagent.ForAnotherMachine(),
		gpuagent.WithPlatform(j.platform),
		call.NewOption(func(settings *call.Settings) { settings.Unpack = unpack }),
	)
	if unread != nil {
		return nil, withoutSecrets(unread, j.manifest.login)
	}
	if err != nil {
		return nil, err
	}
	for _, problem := range stack.Problems {
		if problem.Transient {
			return nil, fmt.Errorf("%s: %s", problem.Path, problem.Message)
		}
	}
	stack.Env = variablesThatMatter(stack.Env, nil)
	return stack, nil
}

// unpack reads the image, and adds the pod's variables to its ENV as a container runtime does.
func (j *job) unpack(ctx context.Context, opts facts.Options) (*facts.Archive, error) {
	archive, err := j.manifest.visit.Unpack(ctx, j.manifest.digest, opts)
	if err != nil {
		return nil, err
	}
	archive.Image.Env = slices.Concat(archive.Image.Env, j.env)
	return archive, nil
}
