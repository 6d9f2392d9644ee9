"""Columns that look like identifiers, dates or codes, and so are no features until the user names them.

As a number, a postcode has a size that means nothing. As labels, patients' identifiers give each patient a feature
of their own. Either changes the game. The evidence is a column's name and the shape of its cells, and each test is
narrow enough to let ages, years, counts and prices through.
"""

import re
from collections.abc import Sequence

import numpy as np

from gametools.base.arrays import Array
from gametools.base.errors import InputError
from gametools.tables.columns import DATE_OR_TIME, PLAIN_NUMBER, Column, looks_numeric, quoted

_IDENTIFIERS, _DATES, _CODES = "looks like identifiers", "is a date or a time", "looks like codes"
_FEW_LABELS = 12  # as many as the months
_MANY_LABELS = 100
_LONGEST_SCALE = 7  # of answers in a questionnaire
_LONG_RUN = 20  # fewer consecutive numbers may be the levels of an experiment

# These match a name in lower case, with a space between its words.
_RECORD = (
    "(patient|pat|subject|subj|participant|respondent|person|customer|cust|client|user|account|acct|employee|student|"
    "member|household|record|row|case|sample|serial|order|invoice|ticket|transaction|encounter|device|item|product)"
)
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|uu?id|guid|identifier|mrn|ssn|{_RECORD} ?(id|key|no|nr|nbr|num|number|#))( \d+)?|id .*"
)
_OWNER_NAME = re.compile(r"patient|subject|participant|respondent|customer|user|nr|((first|last|full|user) ?|sur)?name")
_JOINED_NAME = re.compile(r"(?!.*([aeiou]|ac|\bb|gr|k|l|m|ap|ip|ov)id$)(.* )?\w+(id|code)")  # not "paid" or "lipid"
_ROW_NAME = re.compile(r"(.* )?(index|idx)|row( ?names?)?|no|key|#")
_CODE_NAME = re.compile(
    r"(?!.* of )(.* )?((zip|post|postal|bar)?code|zip|postal|plz|fips|icd|sku|isbn|(tele)?phone( number)?)( \d+)?"
)
_DATE_NAME = re.compile(r"(?!.* to date)(.* )?(date|datetime|timestamp|dob|datum|fecha)( of .*)?")
_AMOUNT_NAME = re.compile(r"\b(age|years?|count|total|price|cost|amount|income|sales|revenue|pop|population|volume)\b")

_YEAR, _MONTH, _DAY = r"(19|20)\d\d", "(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
_DATE_NUMBER = re.compile(
    rf"{_YEAR}{_MONTH}({_DAY}(\d\d){{0,3}})?|{_YEAR}\.(0[1-9]|1[12]?)|([1-9]|[12]\d|3[01]){_DAY}{_YEAR}"
)
_SERIAL = re.compile(r"[^\W\d]+[-_ #]*\d+")
_LONG_SERIAL = re.compile(r"[^\W\d][\w#-]*?[ ]?(0\d|\d{3})[\w-]*|(?=.*\d)[\da-fA-F-]{12,}|\d+(-\d+){2,}|\S+@\S+")
_QUANTITY = re.compile(
    r"([A-Z]{3} |[A-Z]*[$€£¥₹] ?)-?\d[\d.,]*|[-+−]?\d[\d.,]* ?(?!(st|nd|rd|th|[a-e])$)[^\d\s.,+]{1,8}"
)


def refuse_unnamed_suspects(features: Sequence[Column]) -> None:
    doubts = [(column, doubt) for column in features if not column.is_named and (doubt := _doubt_about(column))]
    if not doubts:
        return
    (column, doubt), *others = doubts
    also = ", ".join(quoted(other.name) for other, _ in others[:10])
    raise InputError(
        f"{column.at(~column.gaps)} is in a column that {doubt}. Name the column in clients.ignore to leave it out, or "
        "in clients.labels to get a 0/1 feature for each value. If it is a measurement, list it with all the other "
        "features in clients.features." + (f" Do the same for {also}." if others else "")
    )


def _doubt_about(column: Column) -> str | None:
    name = " ".join(re.findall(r"[^\W\d_]+|\d+|#", re.sub("(?<=[a-z])(?=[A-Z])", " ", column.name[-100:]))).lower()
    if column.is_numeric:
        return _doubt_about_numbers(name, column.cells.dropna().to_numpy(dtype=float))
    codes = column.distinct.codes[~column.gaps]
    texts = [column.distinct.texts[code][:100] for code in np.unique(codes)]
    if column.is_categorical or column.holds_text:
        return _doubt_about_labels(name, texts, len(codes), column.is_categorical)
    if not all(map(PLAIN_NUMBER.fullmatch, texts)):  # the cell that is no number will be refused
        return _doubt_about_name(name, len(texts))
    if any(re.match(r"0\d", text) for text in texts):
        return f"{_CODES}, with zeros in front"
    return _doubt_about_numbers(name, np.array([column.distinct.texts[code] for code in codes], dtype=float))


def _doubt_about_numbers(name: str, values: Array) -> str | None:
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if np.isin(distinct, (0, 1)).all():  # an answer to a question, such as "has_id"
        return None
    if _DATE_NAME.fullmatch(name) and distinct[0] >= 1900:  # a year, or days or seconds since some epoch
        return _DATES
    if all(_DATE_NUMBER.fullmatch(str(number).removesuffix(".0")) for number in distinct):
        return _DATES
    if (distinct % 1).any():
        return None
    if doubt := _doubt_about_name(name, len(distinct)):
        return doubt
    if _ROW_NAME.fullmatch(name) and counts.max() == 1:
        return _IDENTIFIERS
    if _AMOUNT_NAME.search(name):
        return None
    # Numbers that are handed out in turn leave no gaps, and each has as many rows as the next.
    is_run = len(distinct) > _LONG_RUN and distinct[-1] - distinct[0] == len(distinct) - 1
    is_year = distinct[0] > 1500 and distinct[-1] < 2100
    if is_run and not is_year and (counts.min() == counts.max() or distinct[0] >= 10_000):
        return _IDENTIFIERS
    # Amounts this large vary in length, or are rounded. Telephone numbers and timestamps do neither.
    is_long = distinct[0] >= 1e8 and int(np.log10(distinct[0])) == int(np.log10(distinct[-1]))
    return f"{_IDENTIFIERS} or timestamps" if is_long and len(distinct) > 3 and (distinct % 100).any() else None


def _doubt_about_labels(name: str, texts: list[str], rows: int, is_categorical: bool) -> str | None:
    """``texts`` are the distinct ones. Of a pandas categorical, only the name and the dates are questioned."""
    count = len(texts)
    if count < 2 or {text.casefold() for text in texts} in ({"yes", "no"}, {"true", "false"}):
        return None
    if 2 * sum(bool(DATE_OR_TIME.match(text)) for text in texts) > count:
        return _DATES
    if (doubt := _doubt_about_name(name, count)) or is_categorical:
        return doubt
    if count > 2 and all(map(_QUANTITY.fullmatch, texts)):
        return "has units, without which it would be read as numbers"
    if sum(map(looks_numeric, texts)) > 1:
        return "mixes numbers with text"
    shapes = (_SERIAL, _LONG_SERIAL) if count > _FEW_LABELS else (_LONG_SERIAL,)
    are_serial = count > 3 and any(all(map(shape.fullmatch, texts)) for shape in shapes)
    are_many = count == rows > 3 or count > min(max(10, rows / 2), max(_FEW_LABELS, rows / 10), _MANY_LABELS)
    return (
        f"{_IDENTIFIERS} or notes, with {count:,} different texts in {rows:,} rows" if are_serial or are_many else None
    )


def _doubt_about_name(name: str, distinct_values: int) -> str | None:
    if _IDENTIFIER_NAME.fullmatch(name) or (_OWNER_NAME.fullmatch(name) and distinct_values > 2):
        return _IDENTIFIERS
    if _CODE_NAME.fullmatch(name):
        return _CODES
    return _IDENTIFIERS if _JOINED_NAME.fullmatch(name) and distinct_values > _LONGEST_SCALE else None
