"""English word tables for healing: synonyms, and the words that a control's new name may never change."""


def _table(*lines: str) -> dict[str, str]:
    groups = (group.split() for line in lines for group in line.split("|"))
    return {word: group[0] for group in groups for word in group}


def _pairs(*pairs: str) -> frozenset[frozenset[str]]:
    return frozenset(frozenset(pair.split()) for pair in pairs)


PHRASES = {
    r"(?:log|sign) ?(?:in|on)": "login",
    r"(?:log|sign) ?(?:out|off)": "logout",
    r"e mail(?: address)?|email address": "email",
    r"(?:tele)?phone number": "phone",
    r"look up": "search",
    r"check out": "checkout",
    r"(?:zip|post|postal) code": "zip",
    r"user name": "username",
    r"(?:first|given) name|forename": "first name",
    r"(?:last|family) name|surname": "last name",
    r"i (?:a)?m sure": "confirm",
    r"(?:mark|marked|set) as": "mark",
    r"go to": "view",
    r"don t|do not": "not",
}

FILLER = frozenset(
    _table("a an the this that it its your my our of for is please now here changes edits optional required")
)

POINTERS = "click follow link form page"
"""Words that say nothing about what a link does, as in a link named "this form"."""

MILD = _table(
    "save store submit commit persist | apply | update | confirm ok okay yes proceed | done finish",
    "go run execute | search find lookup | filter | edit change modify amend | add new create",
    "view show open see details detail toggle | export download | upload attach | choose select pick browse",
    "next continue | back previous prev | more actions action options menu | login",
)
"""Generic verbs, whose effect depends on the page that the control is on."""

GRAVE = _table(
    "delete remove erase trash destroy | cancel void | refund reimburse | pay | charge | buy purchase",
    "send | resend | transfer | withdraw | approve | accept | reject decline deny | publish | unpublish",
    "archive | restore | discard | reset | clear | close | dismiss | exit leave quit | ship dispatch",
    "enable activate | disable deactivate | suspend | ban block | lock | unlock | merge | split | move",
    "copy duplicate clone | import | print | preview | review | schedule | notify | invite | assign",
    "revoke | grant | undo revert | replace overwrite | complete | checkout | capture | release | hold",
    "subscribe | unsubscribe | renew | upgrade | downgrade | share | reopen | retry | sync | start | stop",
    "pause | resume | purge wipe | terminate | escalate | finalize finalise | post | sign | return | logout",
)
"""Verbs with a specific effect. Healing never accepts a name that gains, loses or swaps one."""

NEAR_VERBS = _pairs(
    *(f"save {verb}" for verb in ("apply", "update", "confirm", "done", "add")),
    *("apply update", "apply confirm", "apply go", "apply filter", "go search", "search filter"),
    *("edit update", "confirm done", "confirm next", "upload choose", "upload add"),
)
UNSPOKEN_VERBS = frozenset({"view", "choose", "more"})
"""Verbs that can be left out: a link named "Orders" means the same as "View orders"."""

NEGATIONS = _table("not no never non without")
SCOPES = NEGATIONS | _table(
    "all every everything everyone entire whole | selected checked | bulk batch | full fully | partial",
    "permanently forever | force anyway | and then | as | another other others | draft | template | later",
    "only | again | test | default | remaining rest",
)
"""Words that change how much an action does, or that add a second action."""

QUALIFIERS = _table(
    "billing | shipping delivery | min minimum | max maximum | from start | to end until | first | last",
    "new | old current | net | gross | internal private staff | public external | primary main",
    "secondary backup alternate alternative | confirm confirmation repeat | cc | bcc | home | work",
    "source | destination target | debit | credit | unit | sub",
)
"""Words that distinguish two fields of the same kind."""

NOUNS = _table(
    "amount sum | total | subtotal | price cost | discount | tax vat | fee | tip | balance | currency",
    "quantity qty | email | phone telephone mobile | name | note comment remark memo | reason",
    "description | message | body content text | title headline subject | status state | priority",
    "customer client | supplier vendor | address | zip postcode | city town | country | date | time",
    "password | username | number | category | type kind | image picture photo | document file",
)
NEAR_NOUNS = _pairs(
    *("note reason", "note description", "note message", "reason description", "body description"),
    *("body message", "amount total", "amount price", "title name", "username email", "category type"),
)
