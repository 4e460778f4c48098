"""A playbook that saves a note, and the field that it fills."""

import textwrap

JOB = textwrap.dedent("""\
    params: {order: text}
    steps:
      - open: /order?number=${order}
      - fill: Note  # staff read this
        with: About ${order}
      - click: Save
        expect: Stored
    """)
NOTE = '<label>Note <input name="note"></label>'
