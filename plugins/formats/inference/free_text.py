"""Detection of columns that hold free text."""

import re
from collections import Counter

from noisesweep.components.values import MISSING_VALUE_MARKERS
from noisesweep.plugins.formats.inference.levels import nullify_missing
from noisesweep.plugins.formats.inference.raw import Column

_MIN_DISTINCT_COUNT = 10
_MIN_WORD_COUNT = 3
_SENTENCE_WORD_COUNT, _MIN_SENTENCE_COUNT = 6, 100
_MIN_RECURRING_FRACTION = 0.1
_SAMPLE_SIZE = 1000
# Thai, Japanese and Chinese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]|(?<!\S)[^\w\s]*+[^\W\d_]\S*")


def is_free_text(column: Column) -> bool:
    """Return whether most values of `column` have several words, and words recur between the values.

    A column with few distinct values is nominal, however long its levels are.
    """
    values = [value for value in column.distinct_values[0] if value not in MISSING_VALUE_MARKERS]
    if len(values) < _MIN_DISTINCT_COUNT:
        return False
    sample = values[:: len(values) // _SAMPLE_SIZE + 1]
    word_lists = [_WORD.findall(value[:2000].casefold()) for value in sample]
    median_word_count = sorted(map(len, word_lists))[len(word_lists) // 2]
    is_mostly_distinct = 2 * len(values) >= len(nullify_missing(column.as_text()).drop_null())
    has_sentences = median_word_count >= _SENTENCE_WORD_COUNT and len(values) >= _MIN_SENTENCE_COUNT
    if median_word_count < _MIN_WORD_COUNT or not (is_mostly_distinct or has_sentences):
        return False
    value_counts = Counter(word for words in word_lists for word in set(words))
    recurring_count = sum(count for count in value_counts.values() if count > 1)
    return recurring_count >= _MIN_RECURRING_FRACTION * value_counts.total()
