package call

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
)

// ErrWrong matches every [Error].
var ErrWrong = errors.New("invalid argument")

// Error is a wrong call: an argument that is malformed, contradicts another, or names no file.
type Error struct{ Err error }

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Is makes every Error match [ErrWrong].
func (e *Error) Is(target error) bool { return target == ErrWrong }

// Wrong returns an [Error] with a message that is formatted as by [fmt.Errorf].
func Wrong(format string, args ...any) error {
	return &Error{Err: fmt.Errorf(format, args...)}
}

// IsWrong reports whether an error is a wrong call.
func IsWrong(err error) bool {
	return errors.Is(err, ErrWrong)
}

// NamesNoFile reports whether an error says that a path leads to nothing.
func NamesNoFile(err error) bool {
	return errors.Is(err, fs.ErrNotExist) ||
		errors.Is(err, syscall.ENOTDIR) ||
		errors.Is(err, syscall.ENAMETOOLONG) ||
		errors.Is(err, syscall.ELOOP)
}

// PathError says which setting gave a path that could not be used. That is a wrong call if the path
// leads to nothing, and not if the file is there and cannot be read.
func PathError(subject string, err error) error {
	if NamesNoFile(err) {
		return Wrong("%s: %w", subject, err)
	}
	return fmt.Errorf("%s: %w", subject, err)
}

// readerError classifies an error of an inspect.Reader. A Reader reports damaged input among a
// stack's problems, so what it returns is the caller's doing, unless it was stopped or denied.
func readerError(err error) error {
	switch {
	case err == nil, IsWrong(err):
		return err
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), errors.Is(err, fs.ErrPermission):
		return err
	}
	return &Error{Err: err}
}
