package health

import "time"

// Backup returns what of a memory is worth keeping in a second place. It leaves out what changes
// from look to look, so it stays the same for as long as the cards do.
func (m Memory) Backup() Memory {
	backup := Memory{Machine: m.Machine, Cards: m.Cards, Records: map[string]Record{}}
	for pci, record := range m.Records {
		record.At = time.Time{}
		record.Trouble.GoodSince = time.Time{}
		if !record.Trouble.Confirmed {
			record.Trouble = Trouble{}
		}
		backup.put(pci, record)
	}
	return backup
}

// Restore returns a backup, with what a partial memory has learnt since on top of it.
func (m Memory) Restore(backup Memory) Memory {
	restored := backup.Backup().on(m.Machine)
	if len(m.Cards) >= len(restored.Cards) {
		restored.Cards = m.Cards
	}
	for pci, recent := range m.Records {
		record, isInBackup := restored.Records[pci]
		if !isInBackup {
			restored.put(pci, recent)
			continue
		}
		if recent.Trouble.Confirmed {
			record.Trouble = recent.Trouble
		}
		restored.put(pci, record.withCounts(recent.Counts))
	}
	return restored
}

// IsEmpty reports whether there is nothing to remember.
func (m Memory) IsEmpty() bool { return len(m.Cards) == 0 && len(m.Records) == 0 && !m.Partial }
