package question

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-agent/gpu-agent/compat"
	"github.com/gpu-agent/gpu-agent/internal/fleet"
	"github.com/gpu-agent/gpu-agent/internal/steps"
	"github.com/gpu-agent/gpu-agent/internal/sysfs"
	"github.com/gpu-agent/gpu-agent/topology"
)

// Fleet names any number of machines. Nothing is read until they are asked for. The zero value is
// an empty fleet.
type Fleet struct {
	members []member
	listers []Lister
}

// member is a recorded machine, or an imagined one.
type member struct {
	imagined bool
	// name is a path, or the GPUs of an imagined machine.
	name string
	// err is why the machine cannot be read, if that is known without trying.
	err error
}

// Lister calls add for each machine that it knows of, such as the nodes of a cluster.
type Lister func(ctx context.Context, add func(*compat.Machine)) error

// AddHost adds the machine in a snapshot file, or in a folder that holds sys/. For any other folder
// it adds a machine for each file in there, in the order of their names.
func (f *Fleet) AddHost(path string) {
	f.members = append(f.members, member{name: path})
}

// AddImagined adds a machine as [steps.ParseMachine] takes it.
func (f *Fleet) AddImagined(gpus string) {
	f.members = append(f.members, member{name: gpus, imagined: true})
}

// AddListed adds the machines of a Lister.
func (f *Fleet) AddListed(list Lister) {
	f.listers = append(f.listers, list)
}

func (f *Fleet) isEmpty() bool {
	return len(f.members) == 0 && len(f.listers) == 0
}

// isThisMachine reports whether the fleet is only this machine, named by its root folder.
func (f *Fleet) isThisMachine() bool {
	if len(f.members) != 1 || len(f.listers) > 0 {
		return false
	}
	return !f.members[0].imagined && filepath.Clean(f.members[0].name) == "/"
}

func (f *Fleet) hostPaths() []string {
	var paths []string
	for _, m := range f.members {
		if !m.imagined {
			paths = append(paths, m.name)
		}
	}
	return paths
}

// Machines returns the machines in the order in which they were added, with the listed ones last.
// Each is whole: no GPU is withheld or denied.
//
// A snapshot that is damaged or unreadable hides no other. It is a machine with no GPUs, whose Err
// says why.
func (f *Fleet) Machines(ctx context.Context) ([]*compat.Machine, error) {
	members, err := f.expandFolders()
	if err != nil {
		return nil, err
	}
	var shared sharedHosts
	machines, err := readMembers(ctx, members, &shared)
	if err != nil {
		return nil, err
	}
	for _, list := range f.listers {
		err := list(ctx, func(machine *compat.Machine) {
			shared.share(machine)
			machines = append(machines, machine)
		})
		if err != nil {
			return nil, err
		}
	}
	if len(machines) == 0 && len(f.listers) > 0 {
		return nil, errors.New("no node has an AMD GPU")
	}
	return machines, nil
}

// expandFolders returns the members, with each folder of snapshots replaced by what it holds.
func (f *Fleet) expandFolders() ([]member, error) {
	members := make([]member, 0, len(f.members))
	for _, m := range f.members {
		if m.imagined {
			members = append(members, m)
			continue
		}
		found, err := membersOfHost(m.name)
		if err != nil {
			return nil, err
		}
		members = append(members, found...)
	}
	return members, nil
}

// readMembers reads machines on all cores.
func readMembers(ctx context.Context, members []member, shared *sharedHosts) ([]*compat.Machine, error) {
	several := len(members) > 1
	machines := make([]*compat.Machine, len(members))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, m := range members {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			machine, err := m.read()
			if err != nil {
				return err
			}
			if several {
				shared.share(machine)
			}
			machines[i] = machine
			return nil
		})
	}
	return machines, group.Wait()
}

func (m member) read() (*compat.Machine, error) {
	if m.imagined {
		return steps.ParseMachine(m.name)
	}
	return m.readHost(), nil
}

func (m member) readHost() *compat.Machine {
	if m.err != nil {
		return unreadableMachine(m.name, m.err)
	}
	root, err := sysfs.Open(m.name)
	if err != nil {
		return unreadableMachine(m.name, err)
	}
	return steps.ReadSysfs(m.name, root)
}

func unreadableMachine(path string, err error) *compat.Machine {
	// The outer error adds only the path, which is the machine's name.
	cause := cmp.Or(errors.Unwrap(err), err)
	return &compat.Machine{Name: path, Host: &topology.Host{}, Err: cause}
}

// sharedHosts gives machines with equal GPUs one Host, so that a fleet takes memory, and time to
// judge, for each kind of machine and not for each machine.
type sharedHosts struct {
	mu    sync.Mutex
	hosts fleet.Hosts
}

func (s *sharedHosts) share(machine *compat.Machine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	machine.Host = s.hosts.Intern(machine.Host)
}
