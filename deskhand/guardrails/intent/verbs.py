"""Lists of English verbs, as regular expressions, that are used to classify a directive's clauses."""

LOOKS = (
    "find|list|show|get|look|lookup|count|check|tell|read|search|report|give|sum|total|compare|summari[sz]e"
    "|export|download|view|see|display|fetch|retrieve|extract|pull|grab|collect|gather|scrape|identify|locate"
    "|verify|review|inspect|examine|audit|determine|calculate|compute|work|figure|describe|explain|analy[sz]e"
    "|know|say|provide|print|output|tally|average|rank|investigate|research|track|monitor|watch|screenshot"
    "|capture|quote|estimate|spot|scan|enumerate|itemi[sz]e|recap|outline|obtain|query|preview|state|name"
)
MOVES = (
    "go|open|visit|navigate|browse|head|login|signin|scroll|filter|sort|group|use|wait|expand"
    "|access|load|reload|refresh|hover|skip|ignore|include|exclude|stop|stay"
)
# These may change something or not, and the words do not say which.
VAGUE = "click|press|tap|hit|select|choose|pick|type|enter|ensure|try|keep|leave|take|repeat|follow|note|help"
CHANGES = (
    "accept|activate|add|adjust|allow|amend|append|apply|approve|assign|attach|authori[sz]e|bump|buy|cancel"
    "|convert|create|deactivate|decline|delete|demote|deny|deploy|destroy|detach|disable|discard|dismiss|edit"
    "|enable|enrol+|erase|escalate|extend|fulfil+|insert|make|merge|migrate|modify|notify|pause|promote|purge"
    "|put|raise|reduce|reimburse|reject|remind|remove|rename|renew|replace|resolve|respond|restore|resume"
    "|revert|revoke|rotate|save|send|set|settle|submit|subscribe|suspend|terminate|turn|untag|waive|wipe"
    "|withdraw|write|initiate|confirm|give|tell|get|open|check|report|do"
)
# These are nouns or adjectives too: "the issue date", "name and email".
NOUN_LIKE = (
    "answer|archive|ban|bill|blacklist|block|book|change|charge|checkout|clear|clone|close|comment|complete"
    "|contact|copy|correct|credit|decrease|dispatch|downgrade|drop|duplicate|e-?mail|fill|fix|flag|forward"
    "|grant|hide|hold|import|increase|install|invite|issue|label|link|lock|lower|mail|mark|message|move|mute"
    "|pay|payout|pin|place|post|process|publish|purchase|record|refund|register|release|reply|reserve|reset"
    "|restock|retry|run|schedule|share|ship|start|switch|sync|tag|transfer|trash|update|upgrade|upload|void"
    "|whitelist|wire"
)
