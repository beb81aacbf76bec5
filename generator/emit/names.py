"""C++ identifiers that stay close to a spec's names, whatever those are."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from ..ir.primitives import PRIMITIVES

_KEYWORDS = """
INFINITY NAN NULL alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t
char32_t char8_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
constinit continue decltype default delete do double dynamic_cast else enum explicit export extern false
float for friend goto if inline int linux long mutable namespace new noexcept not not_eq nullptr operator or
or_eq private protected public register reinterpret_cast requires restrict return short signed sizeof static
static_assert static_cast struct switch template this thread_local throw true try typedef typeid typename
typeof union unix unsigned using virtual void volatile wchar_t while xor xor_eq
"""
_TARGET_INTERFACE = """
Add Buffer Context Instance Ints Lane Max Min Multiply MultiplyAdd Pass Reals Running Task Total Worker Zero
across assured barrier ceil combining context contract each each_lane each_reversed each_strip
each_strip_reversed each_task fill floor floor_divide fma gives_up i64 in_range infinity inner_size
is_flush_step is_flush_step_reversed lane_count load load_row matrix maximum minimum modulo not_a_number
or_default pow_of_attribute prefetch real report round scatter scatter_row scatter_target select shift_left
shift_right sign sincos spaced store store_row task to_integer to_real update view window worker
wrapping_multiply write_back
"""
_RESERVED = frozenset([*_KEYWORDS.split(), *_TARGET_INTERFACE.split(), *PRIMITIVES])


class Names:
    def __init__(self, taken: Iterable[str] = _RESERVED) -> None:
        self.taken = set(taken)
        self.counts: Counter[str] = Counter()

    def nested(self) -> "Names":
        return Names(self.taken)

    def fresh(self, wanted: str) -> str:
        stem = re.sub("_+", "_", "".join(map(_spelled, wanted))).strip("_")
        if not re.match("(?!ADJGEN|CU[A-Z_]|cuda|kernel_[0-9])[A-Za-z]", stem):
            stem = f"v_{stem}"
        name = f"{stem}_" if stem in _RESERVED and stem not in PRIMITIVES else stem
        while name in self.taken:
            self.counts[stem] += 1
            name = f"{stem}_{self.counts[stem]}"
        self.taken.add(name)
        return name


def _spelled(character: str) -> str:
    """θ becomes theta, and é becomes e."""
    if character.isascii():
        return character if character.isalnum() else "_"
    words = unicodedata.name(character, "letter").partition(" WITH ")[0].lower()
    return re.split("[^a-z0-9]", words)[-1]
