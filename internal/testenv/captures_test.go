package testenv

import "testing"

func TestOnlyTestsNamedSoMayReadRealMachines(t *testing.T) {
	for name, allowed := range map[string]bool{
		"TestCapturesReplay":       true,
		"TestCapturedHives/mi210":  true,
		"TestRealMachines":         false,
		"TestRealMachines/Capture": false,
	} {
		Equal(t, name, checkCaptureTestName(name) == nil, allowed)
	}
}
