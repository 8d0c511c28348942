"""Shortens the kernel names of one listing so that they can still be told apart."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping

from rocproxy.text import clip, printable, shorten_kernel

_QUALIFIER = re.compile(r"(?<![\w:])(?:\w+::|\(anonymous namespace\)::)+")
_CALL_OF_LAMBDA = re.compile(r"::operator\(\)\(\) const(?=::)")
_LINKAGE_NOTE = re.compile(r" (?:\(\.[\w.]+\)|\[clone [\w.]+\])$")
_OPENMP_IDS = re.compile(r"(?<=^__omp)_offloading_[0-9a-f]+_[0-9a-f]+(?=_)")
_HEAD = re.compile(r"[^<(]*")
_WORD = re.compile(r"(\w{1,48}|^)(\W*)")
_PART_OF_WORD = re.compile(r"([^\W_]{1,24}|^)([\W_]*)")
_MOST_TELLING = 3
_SHORTEST_TELLING = 8
_SHORTEST_HEAD = 12


def distinct_names(names: Iterable[str], width: int) -> dict[str, str]:
    """Return each demangled name as printable text of at most `width`, no two of them alike.

    Names lose their parameters, all together, then their namespaces, and then whatever they have in
    common with their namesakes. What tells two names apart stays, even if it exceeds the width.
    """
    texts = {name: printable(name) for name in names}
    too_long = [text for text in texts.values() if len(text) > width]
    if any(text.startswith("void ") or _without_parameters(text) != text for text in too_long):
        texts = _unless_alike(texts, lambda text: text.removeprefix("void "))
        texts = _unless_alike(texts, _without_parameters)
    if too_long:
        texts = _unless_alike(texts, lambda text: _bare(text) if len(text) > width else text)
        texts = _fitted(texts, width)
    for spell in (printable, ascii):
        for alike in _groups(texts, texts.__getitem__):
            if len(alike) > 1:
                texts.update({name: spell(name) for name in alike})
    return texts


def _groups(names: Iterable[str], key: Callable[[str], Hashable]) -> list[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return list(groups.values())


def _unless_alike(texts: Mapping[str, str], shorten: Callable[[str], str]) -> dict[str, str]:
    """Shorten each text, except those that would then be equal."""
    short = {name: shorten(text) for name, text in texts.items()}
    uses = Counter(short.values())
    return {name: text if uses[text] == 1 else texts[name] for name, text in short.items()}


def _without_parameters(text: str) -> str:
    signature = _LINKAGE_NOTE.sub("", text)
    if signature.endswith(")"):
        depth = 0
        for bracket in reversed(list(re.finditer(r"[()]", signature))):
            depth += 1 if bracket[0] == ")" else -1
            if depth == 0:
                before = signature[: bracket.start()]
                # After a space, the parentheses hold a remark, such as "(new)".
                return before if before[-1:].strip() else text
    return text


def _bare(text: str) -> str:
    text = _OPENMP_IDS.sub("...", text)
    return _CALL_OF_LAMBDA.sub("", _QUALIFIER.sub("", text)).replace(" >", ">")


def _head(text: str) -> str:
    """Return the name of the function alone."""
    return _HEAD.findall(_bare(text.removeprefix("void ")))[0] or text


def _fitted(texts: Mapping[str, str], width: int) -> dict[str, str]:
    """Cut the texts that are too long, each against those with the same function name."""
    heads = {name: _head(text) for name, text in texts.items()}
    # A function name that leaves no room is itself cut, so its first word makes the family.
    is_long = {name: len(head) > width * 3 // 4 for name, head in heads.items()}
    fitted = dict(texts)
    for family in _groups(texts, lambda name: heads[name][: 4 if is_long[name] else None]):
        if all(len(texts[name]) <= width for name in family):
            continue
        if len(family) == 1 and (is_long[family[0]] or not texts[family[0]].endswith(">")):
            fitted[family[0]] = shorten_kernel(texts[family[0]], width)
            continue
        excerpts = {name: _Excerpt(texts[name], heads[name], width) for name in family}
        uses = Counter(word for excerpt in excerpts.values() for word in set(excerpt.words))
        for excerpt in excerpts.values():
            excerpt.rank(uses, len(family))
        _keep_differences(excerpts)
        for name, excerpt in excerpts.items():
            if len(texts[name]) > width:
                fitted[name] = excerpt.filled()

    def with_less_head(text: str) -> str:
        if len(text) <= width or not (head := _head(text)).isidentifier():
            return text
        return text.replace(head, clip(head, max(len(head) + width - len(text), _SHORTEST_HEAD)), 1)

    return _unless_alike(fitted, with_less_head)


class _Excerpt:
    """A name's words, each with the punctuation after it, and the places of those that stay."""

    def __init__(self, text: str, head: str, width: int) -> None:
        self._width, self._is_plain = width, not text.endswith((">", ")"))
        is_cut = self._is_plain or len(head) > width
        self.pieces: list[tuple[str, str]] = (_PART_OF_WORD if is_cut else _WORD).findall(text)
        self.words = [word for word, _ in self.pieces]
        self._end = "" if self._is_plain else text[-1]
        self._head_place = self.words.index(head) if head in self.words else 0
        self.kept = {self._head_place}
        self._telling: list[int] = []
        if not self.words[0]:
            self.kept.add(min(1, len(self.words) - 1))

    def rank(self, uses: Mapping[str, int], everyone: int) -> None:
        """Find the words that say most about this name, among `everyone` in its family."""
        first = {word: place for place, word in reversed(list(enumerate(self.words)))}
        if everyone == 1:
            places = sorted(at for word, at in first.items() if len(word) >= _SHORTEST_TELLING)
        else:
            places = sorted(at for word, at in first.items() if uses[word] < everyone)
        if not self._is_plain:
            # A functor's name says more than a number or a type, and it is longer.
            places.sort(key=lambda at: uses[self.words[at]] / (1 + len(self.words[at])) ** 2)
        self._telling = [at for at in places if at not in self.kept][:_MOST_TELLING]
        if everyone > 1:
            self.kept.update(self._telling[:1])

    def filled(self) -> str:
        """Return the text, with as many more words as fit: the telling ones, then the first."""
        for place in self._telling:
            if not self.words[place][:1].isdigit():  # A number says nothing out of its context.
                self._keep_if_it_fits(place)
        for place in range(len(self.words)):
            if place not in self.kept and not self._keep_if_it_fits(place):
                break
        return self._text(self.kept)

    def _keep_if_it_fits(self, place: int) -> bool:
        fits = len(self._text(self.kept | {place})) <= self._width
        if fits:
            self.kept.add(place)
        return fits

    def _text(self, kept: set[int]) -> str:
        last = len(self.pieces) - 1
        parts = [] if 0 in kept else ["..."]
        for place in sorted(kept):
            word, after = self.pieces[place]
            if place < last and place + 1 not in kept:
                opens = place == self._head_place and after.startswith(("<", "("))
                after = f"{after[0]}..." if opens else "..."
            parts += [word, after]
        return "".join(parts) + ("" if last in kept else self._end)


def _keep_differences(excerpts: Mapping[str, _Excerpt]) -> None:
    """Wherever names have the same words kept, keep the first piece in which they differ."""

    def kept_words(name: str) -> tuple[str, ...]:
        return tuple(excerpts[name].words[place] for place in sorted(excerpts[name].kept))

    pending = [(group, 0) for group in _groups(excerpts, kept_words)]
    while pending:
        group, place = pending.pop()
        group = [name for name in group if place < len(excerpts[name].pieces)]
        if len(group) < 2:
            continue
        by_piece = defaultdict(list)
        for name in group:
            by_piece[excerpts[name].pieces[place]].append(name)
        if len(by_piece) > 1:
            for name in group:
                excerpts[name].kept.add(place)
        pending += [(names, place + 1) for names in by_piece.values()]
