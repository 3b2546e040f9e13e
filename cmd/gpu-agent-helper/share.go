package main

import (
	"errors"
	"io/fs"
	"os"
)

const (
	groupWrites fs.FileMode = 0o020
	groupEnters fs.FileMode = 0o050 // it may list the folder, and open what is in it
	sameOwner               = -1    // for os.Chown
)

// share lets this process's group create and replace files in a folder. The owner of a folder needs no
// capability to give it to a group that it is in.
func share(folder string) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	if err := os.Chown(folder, sameOwner, os.Getegid()); err != nil {
		return err
	}
	return os.Chmod(folder, info.Mode()|groupWrites|groupEnters)
}

// unshare ends the group's right to write a folder.
func unshare(folder string) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	return os.Chmod(folder, info.Mode()&^groupWrites)
}

func removeIfThere(file string) error {
	err := os.Remove(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
