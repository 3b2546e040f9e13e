"""Collects the outcome of each comparison, and prints them."""

from __future__ import annotations

from dataclasses import dataclass, field

# These mean what they do for gpu-agent itself.
EXIT_AGREES = 0
EXIT_DISAGREES = 1
EXIT_INCOMPLETE = 3


@dataclass
class Report:
    """The comparisons with one witness: rocminfo, amd-smi or HIP. Each is a line of text."""

    witness: str
    agreements: list[str] = field(default_factory=list)
    disagreements: list[str] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)
    was_cut_short: bool = False

    def record(self, subject: str, ours: object, theirs: object, *, agrees: bool) -> None:
        """Notes what gpu-agent and the witness each say of something."""
        lines = self.agreements if agrees else self.disagreements
        lines.append(f"{subject}: gpu-agent says {ours}, {self.witness} says {theirs}")

    def expect_equal(self, subject: str, ours: object, theirs: object) -> None:
        """Compares two values. None stands for a value that was not given."""
        if theirs is None:
            self.omit(subject, f"{self.witness} does not give it")
        elif ours is None:
            self.record(subject, "nothing", theirs, agrees=False)
        else:
            self.record(subject, ours, theirs, agrees=ours == theirs)

    def omit(self, subject: str, reason: str) -> None:
        """Notes that something could not be compared."""
        self.omissions.append(f"{subject}: {reason}")

    def give_up(self, reason: str) -> None:
        """Notes that the comparisons which are left cannot be made."""
        self.omit("the rest" if self.agreements or self.disagreements else "everything", reason)
        self.was_cut_short = True

    def extend(self, other: Report) -> None:
        self.agreements += other.agreements
        self.disagreements += other.disagreements
        self.omissions += other.omissions

    def text(self, *, verbose: bool) -> str:
        lines = [
            f"{self.witness}: {len(self.agreements)} agree, {len(self.disagreements)} disagree, "
            f"{len(self.omissions)} not compared"
        ]
        lines += [f"  DISAGREES     {line}" for line in self.disagreements]
        lines += [f"  not compared  {line}" for line in self.omissions]
        if verbose:
            lines += [f"  agrees        {line}" for line in self.agreements]
        return "\n".join(lines)


def conclusion(reports: list[Report]) -> tuple[str, int]:
    """Returns the last line of the output, and the exit status."""
    opposed = [report.witness for report in reports if report.disagreements]
    if opposed:
        return f"gpu-agent disagrees with {' and '.join(opposed)}.", EXIT_DISAGREES
    silent = [report.witness for report in reports if report.was_cut_short or not report.agreements]
    if silent:
        return f"Incomplete: gpu-agent could not be compared with {' or '.join(silent)}.", EXIT_INCOMPLETE
    return "All that could be compared agrees.", EXIT_AGREES
