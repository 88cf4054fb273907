"""`add_hypothetical_questions`: indexes questions beside a chunk. They come from the chunk, not from the query."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated, Any, Self

from asgiref.sync import async_to_sync
from pydantic import Field

from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.actions.base import Action, Case, Diff, Values
from diagnosis.fixes.actions.wording import home, last_heading, telling_words
from integrations.provider.chat import Chat, has_chat_model
from integrations.provider.client import ModelError
from knowledge.models import Chunk, Question
from knowledge.questions.drafting import write_questions
from knowledge.search.corpus import Passage
from knowledge.search.questions import add_questions, remove_questions
from knowledge.search.words import words
from knowledge.tuning.document import Words
from tenants.errors import Refused
from tenants.models import Namespace


class AddHypotheticalQuestions(Action):
    NAME = "add_hypothetical_questions"
    EDITABLE = ("questions",)

    chunk_id: str
    questions: Annotated[tuple[Words, ...], Field(min_length=1, max_length=10)]

    @classmethod
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        if case.miss.outdated_source:
            return
        place, chunk = home(case, manuals)
        if has_chat_model():
            with suppress(ModelError):
                if written := async_to_sync(_written)(manuals.searcher.namespace, chunk):
                    yield cls(chunk_id=chunk.chunk_id, questions=tuple(written))
        heading = last_heading(chunk.title) or chunk.document_title
        for text in (place.quote, chunk.text):
            if subject := ", ".join(telling_words(text, case, manuals, most=8)):
                yield cls(chunk_id=chunk.chunk_id, questions=(f"{heading}: what about {subject}?"[:1000],))

    def describe(self, case: Case) -> str:
        return f"Search passes over {case.miss.stated_in[0].name}, and finds it by a question that it answers."

    def instruction(self) -> str:
        listed = " ".join(f"“{text}”" for text in self.questions)
        return f"In the assistant's index, have these lead to the passage that is {self.chunk_id} here: {listed}"

    def _chunk(self) -> Chunk | None:
        return Chunk.objects.filter(is_current=True, chunk_id=self.chunk_id).first()

    def _key(self, text: str) -> str:
        return f"{self.chunk_id} {' '.join(words(text))}"

    def wanted(self) -> Values:
        return {self._key(text): True for text in self.questions}

    def read(self) -> Values:
        held = {self._key(one.text) for one in Question.objects.filter(chunk_id=self.chunk_id).only("text")}
        return {key: key in held for key in self.wanted()}

    def write(self, values: Values, *, namespace: Namespace, actor: str, reason: str) -> None:
        ours = Question.objects.filter(chunk_id=self.chunk_id, origin="fix").only("text")
        remove_questions([one.pk for one in ours if values.get(self._key(one.text)) is False])
        if chunk := self._chunk():
            added = [text for text in self.questions if values.get(self._key(text))]
            add_questions(namespace=namespace, questions={chunk: added}, origin="fix")

    def diff(self) -> Diff:
        held = self.read()
        return [(f"questions of {self.chunk_id}", "+", text) for text in self.questions if not held[self._key(text)]]

    def basis(self) -> Any:
        return [self.read(), (chunk := self._chunk()) and chunk.digest]

    def check(self) -> None:
        if not self._chunk():
            raise Refused(f"The chunk {self.chunk_id} is no longer in search. Diagnose again.")

    def overlay(self) -> dict[str, Any]:
        return {"questions": {self.chunk_id: self.questions}}

    def indexed(self) -> Sequence[str]:
        return self.questions


async def _written(namespace: Namespace, chunk: Passage) -> list[str]:
    async with Chat(namespace=namespace, purpose="questions") as chat:
        return (await write_questions(chat, heading=chunk.title, text=chunk.text)).kept
