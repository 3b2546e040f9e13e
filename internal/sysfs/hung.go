package sysfs

import (
	"io/fs"
	"slices"
	"syscall"
)

// unanswered is the error that a snapshot holds for a read which had not ended when it was taken.
const unanswered = syscall.EINPROGRESS

// HungWhenRecorded reports whether a tree is a snapshot in which a file below a folder did not answer.
// Reading that file fails at once, where on the machine it took too long.
func HungWhenRecorded(root fs.FS, folder string) bool {
	snapshot, isSnapshot := root.(*Snapshot)
	if !isSnapshot {
		return false
	}
	n, err := snapshot.root.Resolve(folder, true, nil)
	return err == nil && holdsUnanswered(n)
}

func holdsUnanswered(n *node) bool {
	return n.Value.err == unanswered || slices.ContainsFunc(n.Children(), holdsUnanswered)
}
