"""Stains as they appear in the names of slides, tiles and folders."""

import re

_HE = r"h[-_ &+]*e|hne|h[-_ ]*and[-_ ]*e"
_COMMON = rf"{_HE}|p63|ihc|dab|her2|ki[-_ ]?67|er|pr|pas|ck\d*|cd\d+"


def stain_pattern(stain: str) -> re.Pattern[str]:
    """Matches a stain's name as a word of its own. Any usual spelling of H&E matches all the others."""
    return _word(_HE if re.fullmatch(_HE, stain, re.IGNORECASE) else re.escape(stain))


def without_stain(name: str, *patterns: re.Pattern[str]) -> str:
    """A slide's name as its case: `4_HE` and `4-p63` both give `4`."""
    case = name
    for pattern in (*patterns, _word(_COMMON)):
        case = pattern.sub(" ", case)
    return " ".join(re.findall(r"[^\W_]+", case.lower())) or name


def _word(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z\d])", re.IGNORECASE)
