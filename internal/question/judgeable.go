package question

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gpu-agent/gpu-agent/software"
)

var errNoCode = errors.New("there is no GPU code to judge; 'gpu-agent scan' shows what was found")

// Judgeable returns why nothing can be said of stacks on any machine, or nil: some of them could
// not be read, or none holds GPU code.
func Judgeable(stacks ...*software.Stack) error {
	var errs []error
	for _, stack := range stacks {
		for _, problem := range stack.Problems {
			errs = append(errs, fmt.Errorf("%s: %s", problem.Path, problem.Message))
		}
	}
	if len(errs) > 0 {
		return errors.Join(errs...)
	}
	hasCode := func(stack *software.Stack) bool { return len(stack.Components) > 0 }
	if !slices.ContainsFunc(stacks, hasCode) {
		return errNoCode
	}
	return nil
}
