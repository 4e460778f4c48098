"""The in-page files share one closure."""

import re
from collections import Counter

from deskhand.browser.page.in_page import script


def test_no_two_functions_have_one_name():
    """JavaScript gives no error for that, and the later function silently replaces the earlier."""
    names = Counter(re.findall(r"^(?:async )?function\*? +(\w+)", script(), re.MULTILINE))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
