import re

from tests.product.reference import PAGE, page
from tests.product.surface import options, python_names


def test_the_reference_is_up_to_date():
    assert PAGE.read_text() == page(), "Run python -m tests.product.reference"


def test_the_reference_has_every_public_name_and_option():
    words = set(re.findall(r"[\w-]+", page()))
    names = [line.partition("(")[0].rpartition(".")[2] for line in python_names()]
    flags = [word for line in options() for word in line.split() if word.startswith("--")]
    assert [word for word in (*names, *flags) if word not in words] == []
