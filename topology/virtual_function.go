package topology

import "slices"

// virtualFunctionIDs are the PCI device ids that a card's SR-IOV functions have. In a virtual
// machine nothing else tells a function from a whole card. AMD's host driver lists those of the MI300
// series in its table of marketing names.
var virtualFunctionIDs = []uint16{
	0x686c,                 // MI25 and V340
	0x7362, 0x73ae, 0x7461, // V520, V620 and V710
	0x7410,                                 // MI210
	0x74b5, 0x74b6, 0x74b9, 0x74bc, 0x74bd, // the MI300 series
	0x75b0, 0x75b3, // the MI350 series
}

// IsVirtualFunction reports whether the GPU is known to be a share of a card that a host manages.
func (g *GPU) IsVirtualFunction() bool { return slices.Contains(virtualFunctionIDs, g.DeviceID) }
