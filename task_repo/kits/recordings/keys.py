"""The keys of `task.yaml` that this kit reads. The host checks a task against this very file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, get_args

Kind = Literal["regression", "binary", "multi_label"]


@dataclass(frozen=True)
class Table:
    file: str
    """The CSV file in the source."""
    name: str = "name"
    """Its column that names each record."""
    subject: str | None = None
    """Its column of patients. By default one with a name such as `subject` or `patient_id`."""


@dataclass(frozen=True)
class CodeColumn:
    name: str
    """The column that lists each record's diagnoses, such as scp_codes."""
    codes: dict[str, list[str | int]] = field(default_factory=dict)
    """The codes of each target that is not itself a code, such as {MI: [IMI, AMI]}."""
    at_least: float = 0
    """Where codes have likelihoods, the least that counts. PTB-XL gives 0 where it is unknown."""


@dataclass(frozen=True)
class Protocol:
    kind: Kind
    """regression, binary or multi_label."""
    targets: list[str | int]
    """The target's column, such as [age]. For multi_label, one for each label."""
    table: Table | None = None
    """Where the targets are. Without it, they are columns of each part's own `records` file."""
    table_by_source: dict[str, Table] = field(default_factory=dict)
    """For the sources whose table is another one."""
    code_column: CodeColumn | None = None
    """For targets that are codes in one column, and not columns of their own."""
    values: dict[str, float | None] = field(default_factory=dict)
    """Cells that stand for a number, such as {female: 1}, or with null for an unknown target."""
    fs: float | None = None
    """The rate to resample to."""
    leads: list[str] | None = None
    """The leads to keep, in this order."""
    threshold: float = 0.5
    """For F1 and accuracy, an answer from here up says 1."""

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise ValueError(f"protocol.kind is {self.kind!r}. Make it one of {', '.join(get_args(Kind))}.")
        several = self.kind == "multi_label"
        if not isinstance(self.targets, list) or not self.targets or (len(self.targets) > 1) != several:
            wanted = "two or more columns" if several else "one column, such as [age]"
            raise ValueError(f"protocol.targets is {self.targets!r}. For {self.kind}, list {wanted}.")
        if self.code_column and self.kind == "regression":
            raise ValueError("protocol.code_column gives labels. Make protocol.kind binary or multi_label.")
        for name in self.code_column.codes if self.code_column else ():
            if name not in map(str, self.targets):
                raise ValueError(f"protocol.code_column.codes has {name!r}, which protocol.targets lacks.")

    @classmethod
    def of(cls, protocol: Mapping[str, Any]) -> "Protocol":
        """Without its tables, which a task's own builder may describe in its own way."""
        own = {key.name for key in fields(cls)} - {"table", "table_by_source"}
        given: dict[str, Any] = {"kind": None, "targets": None} | {
            key: protocol[key] for key in own & {*protocol}
        }
        if given.get("code_column"):
            given["code_column"] = CodeColumn(**given["code_column"])
        return cls(**given)


@dataclass(frozen=True)
class PartOptions:
    share: tuple[float, float] | None = None
    """The stretch of the table's patients that the part holds, such as [0, 0.6]."""
    subjects: int = 30
    """How many made-up patients."""


@dataclass(frozen=True)
class CohortOptions:
    conditions: bool | Literal["unpredictable"] = False
    """A third of the patients then get the part `extra` as noise, and a third lose a lead."""
    change: str | None = None
    """This kit alters nothing for the audit, so its evaluator refuses this."""
