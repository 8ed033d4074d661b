"""Random changes to bytes, to parsed documents and to the members of archives."""

import copy
import datetime
import json
import math
import re

import numpy as np

NUMBERS = [
    0,
    1,
    -1,
    2,
    3,
    0.5,
    -0.0,
    1e-300,
    1e39,
    -9e99,
    1e308,
    2**31 - 1,
    2**63,
    -(2**63),
    10**400,
]
NUMBERS += [math.inf, -math.inf, math.nan]
TEXTS = [
    "",
    " ",
    "\0",
    "a\nb",
    "\ud800",
    "é",
    "²",
    "٣",
    "=1",
    "..",
    "a.toml",
    "0",
    "NA",
    "x" * 5000,
]
VALUES = [*NUMBERS, *TEXTS, True, False, None, [], {}, [[]], [{}], {"": 1}, datetime.date(1, 1, 1)]
PIECES = [
    *(bytes([byte]) for byte in b"\0\r\n\t\"'\\,;|.-+=[]{}<>#eE09\x81\xff"),
    *(b"\xef\xbb\xbf", b"\xff\xfe", b"sep=", b"1e999", b"NaN", b"9" * 20, b"9" * 5000, b"\xff" * 4),
    *(text.encode() for text in ("²", "٣", "\u2212", "\u2028", "İ")),
]


def of_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4])):
        at, other = chance.randint(0, len(data)), chance.randint(0, len(data))
        size = chance.choice([1, 1, 2, 4, 16])
        match chance.randrange(6):
            case 0:
                data[at : at + size] = chance.randbytes(size)
            case 1:
                del data[at : at + chance.choice([size, size, len(data)])]
            case 2:
                data[at:at] = data[other : other + size] * chance.choice([1, 1, 3, 1000])
            case 3:
                data[at:at] = chance.choice(PIECES) * chance.choice([1, 1, 2, 100])
            case 4:
                piece = chance.choice(PIECES)
                data[at : at + len(piece)] = piece
            case 5:
                words = list(re.finditer(rb"[\w.]+", bytes(data[:20_000])))
                if words:
                    start, end = chance.choice(words).span()
                    new = [chance.choice(words)[0], str(chance.choice(NUMBERS)).encode()]
                    data[start:end] = chance.choice(new)
    return bytes(data)


def places(node):
    """Each container below `node`, with each of its keys or first positions."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(min(len(node), 4)):
            yield node, key
            yield from places(node[key])


def of_document(document, chance, donor=None):
    """Replace, remove, repeat, wrap or graft values. `donor` has more keys to graft."""
    document = copy.deepcopy(document)
    for _ in range(chance.choice([1, 1, 2, 3])):
        if not (found := list(places(document))):
            break
        parent, key = chance.choice(found)
        source, name = chance.choice(list(places(donor)) if donor else found)
        match chance.randrange(7):
            case 0 | 1:
                parent[key] = copy.deepcopy(chance.choice(VALUES))
            case 2:
                del parent[key]
            case 3:
                parent[key] = copy.deepcopy(source[name])
            case 4:
                parent[key] = chance.choice([[parent[key]], {str(name): parent[key]}])
            case _ if isinstance(parent, list):
                parent.insert(key, copy.deepcopy(chance.choice(parent)))
            case _:
                parent[chance.choice([str(name), *TEXTS])] = copy.deepcopy(parent[key])
    return document


def of_array(data, chance):
    """Overwrite some numbers, taken as 32-bit indices or as floats."""
    kind, values = chance.choice(
        [
            ("<i4", [0, 1, -1, -2, 2, 7, 10**6, 2**31 - 1, -(2**31)]),
            ("<f8", [0, -1, 1e-320, 1e39, 9e99, -9e99, math.inf, math.nan]),
        ]
    )
    array = np.frombuffer(data, kind, len(data) // np.dtype(kind).itemsize).copy()
    for _ in range(chance.choice([1, 2, 3]) if len(array) else 0):
        at = chance.choice([-1, 1 % len(array), chance.randrange(len(array)), slice(None)])
        array[at] = chance.choice(values)
    return array.tobytes() + data[array.nbytes :]


def as_json(document):
    return json.dumps(document, default=str).encode()


def as_toml(document):
    def value(node):
        if isinstance(node, dict):
            return "{" + ", ".join(pairs(node)) + "}"
        if isinstance(node, list):
            return "[" + ", ".join(map(value, node)) + "]"
        return json.dumps(node) if isinstance(node, str | bool) else str(node)

    def pairs(table):
        return [f"{json.dumps(k)} = {value(v)}" for k, v in table.items() if v is not None]

    return "\n".join(pairs(document)).encode()
