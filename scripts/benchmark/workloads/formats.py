"""Decoding 20 MB of each data format, beside the parser that Python has for it."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import partial

from ..model import Comparison, faster
from ..workspace import Workload, Workspace, numbered

SIZE = 20_000_000


@dataclass(frozen=True)
class Format:
    """`fql` and `python` count the records of a file: `opening`, many of `record`, `closing`."""

    name: str
    record: str
    fql: str
    module: str
    python: str
    opening: str = ""
    closing: str = ""


FORMATS = [
    Format(
        "csv",
        opening="id,name,price,link\n",
        record='__N__,"Green tea, no. __N__",12.5,https://shop.test/teas/__N__\n',
        fql="LENGTH(CSV::DECODE(data))",
        module="csv",
        python="len(list(csv.DictReader(file)))",
    ),
    Format(
        "xml",
        opening="<teas>",
        record='<tea id="__N__"><name>Tea &amp; milk no. __N__</name><price>12.5</price>'
        "<link>https://shop.test/teas/__N__</link></tea>",
        closing="</teas>",
        fql="LENGTH(XML::CHILDREN(XML::DECODE(data)))",
        module="xml.etree.ElementTree",
        python="len(xml.etree.ElementTree.parse(file).getroot())",
    ),
    Format(
        "yaml",
        record="- id: __N__\n  name: Green tea no. __N__\n  price: 12.5\n"
        "  link: https://shop.test/teas/__N__\n",
        fql="LENGTH(YAML::DECODE(data))",
        module="yaml",
        python="len(yaml.load(file, getattr(yaml, 'CSafeLoader', yaml.SafeLoader)))",
    ),
    Format(
        "toml",
        record='[[teas]]\nid = __N__\nname = "Green tea no. __N__"\nprice = 12.5\n'
        'link = "https://shop.test/teas/__N__"\n',
        fql="LENGTH(TOML::DECODE(data).teas)",
        module="tomllib",
        python="len(tomllib.loads(file.read())['teas'])",
    ),
]


def decoding(kind: Format, space: Workspace) -> Comparison:
    count = SIZE // len(numbered(kind.record, 100_000))
    records = "".join(numbered(kind.record, 100_000 + number) for number in range(count))
    space.write("data", kind.opening + records + kind.closing)
    space.write("decode.fql", f'LET data = IO::FS::READ("data") RETURN T::EQ({kind.fql}, {count})')
    lab = space.lab_run("Lab", 1, "decode.fql")
    if not importlib.util.find_spec(kind.module):
        return Comparison(lab)
    program = f"import {kind.module}; file = open('data'); print({kind.python})"
    command = [sys.executable, "-c", program]
    return Comparison(lab, space.command("Python", command, lambda out: out.strip() == str(count)))


WORKLOADS = [
    Workload(
        f"formats/{kind.name}",
        f"decodes 20 MB of {kind.name.upper()}",
        partial(decoding, kind),
        [faster(1)],
        rounds=3,
    )
    for kind in FORMATS
]
