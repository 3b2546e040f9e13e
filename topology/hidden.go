package topology

import "github.com/gpu-agent/gpu-agent/isa"

const (
	maxPartitions = 8
	hiddenReason  = "the device cgroup denies this process its render node, so only PCI describes it"
)

// partitionSet says which partitions of a card have a KFD node, readable or hidden.
type partitionSet [maxPartitions]bool

func (s *partitionSet) count() int {
	n := 0
	for _, present := range s {
		if present {
			n++
		}
	}
	return n
}

// deal is one way to share the hidden nodes among the cards. A hidden node tells nothing of itself.
type deal struct {
	partitions map[string]*partitionSet // by the address of each card
	devices    []GPU                    // one for each hidden node that has found a card
	nodesLeft  int
	// guessed says that the nodes might as well be shared otherwise among the cards that can have
	// eight. The number of devices is right all the same.
	guessed bool
}

// newDeal returns a deal in which only the readable nodes have their place.
func (d *discovery) newDeal() *deal {
	partitions := map[string]*partitionSet{}
	for i := range d.cards {
		partitions[d.cards[i].PCI] = new(partitionSet)
	}
	for i := range d.gpus {
		if set := partitions[d.gpus[i].PCI]; set != nil {
			set[d.gpus[i].Partition] = true
		}
	}
	return &deal{partitions: partitions, nodesLeft: d.hiddenNodes}
}

// give deals nodes out in turns, until each card has as many as room says: partition 0 of every card,
// then partition 1, and so on. Cards that KFD may not support get only what is left over.
func (deal *deal) give(cards []GPU, room func(*GPU) int) {
	for _, support := range []kfdSupport{alwaysSupported, sometimesSupported} {
		for partition := range maxPartitions {
			for i := range cards {
				if deal.nodesLeft == 0 {
					return
				}
				card := &cards[i]
				takesPart := card.Driver == "amdgpu" && kfdSupportOf(card.Target.Processor) == support
				if takesPart && partition < room(card) && !deal.partitions[card.PCI][partition] {
					deal.add(*card, partition)
				}
			}
		}
	}
}

func (deal *deal) add(card GPU, partition int) {
	deal.partitions[card.PCI][partition] = true
	deal.nodesLeft--
	card.Partition = partition
	card.State = Hidden
	card.Reason = hiddenReason
	deal.devices = append(deal.devices, card)
}

// dealHiddenNodes finds a card for each hidden node that one has room for. A card that refuses to
// give its mode has the nodes that the others leave.
func (d *discovery) dealHiddenNodes() *deal {
	deal := d.newDeal()
	refusing := 0
	for i := range d.cards {
		if d.refusesMode(&d.cards[i]) {
			refusing++
		}
	}
	if refusing == 0 {
		deal.give(d.cards, d.partitionsOf)
		return deal
	}

	deal.give(d.cards, d.partitionsByMode)
	if !d.fillsEveryMode(deal) {
		// Some card has fewer dies than CPX allows for, so what the others leave is not known.
		deal = d.newDeal()
		deal.guessed = true
	} else if refusing > 1 && deal.nodesLeft > 0 {
		deal.guessed = true
	}
	deal.give(d.cards, d.partitionsOf)
	return deal
}

// partitionsByMode is partitionsOf, with only the one device that is certain for a card that refuses
// to give its mode.
func (d *discovery) partitionsByMode(card *GPU) int {
	if d.refusesMode(card) {
		return 1
	}
	return d.partitionsOf(card)
}

// fillsEveryMode reports whether each card with a known mode has all the devices that it allows.
func (d *discovery) fillsEveryMode(deal *deal) bool {
	for i := range d.cards {
		card := &d.cards[i]
		if card.ComputePartition != "" && deal.partitions[card.PCI].count() < d.partitionsOf(card) {
			return false
		}
	}
	return true
}

// describeHidden fills in a hidden device's features and its share of the card's memory.
func (d *discovery) describeHidden(g *GPU, deal *deal) {
	if g.Processor().HasSRAMECC() {
		g.Target.SRAMECC = d.srameccOf(g)
	}
	g.Retry = d.retryOf(g)
	if deal.guessed && d.partitionsOf(g) == maxPartitions {
		g.VRAMBytes = 0
		return
	}
	partitions := deal.partitions[g.PCI].count()
	// No mode has seven partitions. Such a card has eight, and the kernel had no render node left
	// for the last.
	if partitions == maxPartitions-1 {
		partitions = maxPartitions
	}
	g.VRAMBytes /= uint64(partitions)
}

// srameccOf returns the sramecc setting of a card whose nodes are hidden. A full reset turns error
// correction off while it lasts (amdgpu_ras_suspend), which does not change what KFD tells ROCm.
func (d *discovery) srameccOf(card *GPU) isa.Feature {
	if d.known.hasSRAMECC[card.PCI] {
		return isa.On
	}
	sramecc := readSRAMECC(d.root, card.PCI)
	if sramecc == isa.Off && d.refusesMode(card) {
		return isa.Unset
	}
	d.known.hasSRAMECC[card.PCI] = sramecc == isa.On
	return sramecc
}
