"""Where a technician stands in a tree, after the findings so far."""

from dataclasses import dataclass, field

from knowledge.diagnostics.findings import Miss, understand
from knowledge.diagnostics.tree import Branch, Node, Tree

MAX_NOT_KNOWN = 3


@dataclass
class Walk:
    tree: Tree
    # The branches left open by each check that was answered: one, or all if its finding is not known.
    taken: dict[str, tuple[Branch, ...]] = field(default_factory=dict)
    not_known: list[Node] = field(default_factory=list)
    # Why the last reply gave no finding.
    miss: Miss | None = None

    def hear(self, reply: str) -> None:
        """Take a reply to the present check. A second unclear one in a row counts as not known."""
        node = self.check
        assert node
        heard = understand(node, reply)
        if heard is Miss.UNCLEAR and self.miss is Miss.UNCLEAR:
            heard = Miss.NOT_KNOWN
        self.miss = heard if isinstance(heard, Miss) else None
        if isinstance(heard, Branch):
            self.taken[node.id] = (heard,)
        elif heard is Miss.UNFORESEEN:
            self.taken[node.id] = ()
        elif heard is Miss.NOT_KNOWN:
            self.taken[node.id] = node.findings
            self.not_known.append(node)

    @property
    def check(self) -> Node | None:
        """The next to ask, if asking is still of use."""
        if len(self.not_known) >= MAX_NOT_KNOWN:
            return None
        return next((node for node in self._open() if node.check and node.id not in self.taken), None)

    @property
    def candidates(self) -> list[str]:
        return list(dict.fromkeys(node.cause for node in self._open() if node.cause))

    @property
    def cause(self) -> Node | None:
        """Once no check and no other cause is left."""
        # A check with one branch is there to confirm, and hasn't if its finding is not known.
        if self.check or len(self.candidates) != 1 or any(len(node.findings) == 1 for node in self.not_known):
            return None
        return next(node for node in self._open() if node.cause)

    def _open(self) -> list[Node]:
        """The nodes that no finding has cut off, nearest to the start first."""
        nodes, seen = [self.tree.start], {self.tree.start.id}
        for node in nodes:
            for branch in self.taken.get(node.id, node.findings):
                if branch.then not in seen:
                    seen.add(branch.then)
                    nodes.append(self.tree.by_id[branch.then])
        return nodes
