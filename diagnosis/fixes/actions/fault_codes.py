"""`add_fault_code`: maps a code to the section that deals with it."""

from collections.abc import Iterator, Sequence
from typing import Self

from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.actions.base import Case, TuningAction, Values
from diagnosis.fixes.actions.wording import home, last_heading, telling_words
from knowledge.search.words import code_key
from knowledge.tuning.document import FaultCode, Line, Name, Tuning, Words
from knowledge.tuning.sections import lost_fault_codes
from tenants.errors import Refused


class AddFaultCode(TuningAction):
    NAME = "add_fault_code"
    EDITABLE = ("code", "section", "meaning")

    code: Name
    section: Words
    meaning: Line = ""

    @classmethod
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        if not 0 < len(case.miss.fault_code) <= 200:
            raise Refused("The query names no code that could be mapped.")
        place, chunk = home(case, manuals)
        subject = " ".join(telling_words(last_heading(chunk.title) or place.quote, case, manuals, most=6))
        # A heading outlives a new edition, which a chunk's id may not.
        for section in filter(None, (chunk.title[:1000], chunk.chunk_id)):
            for meaning in ("", subject):
                yield cls(code=case.miss.fault_code, section=section, meaning=meaning)

    def describe(self, case: Case) -> str:
        return f"The code {self.code} is not mapped to the section that deals with it, “{self.section}”."

    def instruction(self) -> str:
        return f"In the assistant's search, put the section “{self.section}” first for any query with {self.code}."

    def wanted(self) -> Values:
        return {code_key(self.code): self.details}

    def read_in(self, tuning: Tuning) -> Values:
        key = code_key(self.code)
        return {key: next((entry.model_dump() for entry in tuning.fault_codes if code_key(entry.code) == key), None)}

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        key = code_key(self.code)
        kept: list[FaultCode] = [entry for entry in tuning.fault_codes if code_key(entry.code) != key]
        return tuning.but(fault_codes=[*kept, values[key]] if values[key] else kept)

    def check(self) -> None:
        if lost_fault_codes(Tuning().but(fault_codes=[self.details])):
            raise Refused(f"No heading or chunk is called “{self.section}”. Copy one from the document's page.")

    def reaches(self, query: str) -> bool:
        return code_key(self.code) in code_key(query)

    def is_like(self, other: Self) -> bool:
        return code_key(self.code) == code_key(other.code)

    def indexed(self) -> Sequence[str]:
        return self.code, self.meaning

    def prompted(self) -> Sequence[str]:
        return [self.meaning or self.section]
