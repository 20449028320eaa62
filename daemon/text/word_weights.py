"""Lists of English words that carry little meaning. A small store cannot tell these from its own word counts."""

from reflectd.daemon.text.patterns import words
from reflectd.store.search import terms

# These steer a conversation or join a sentence, and name no subject.
FILLER = words("""
    actually agree agreed ahead alright already always another anything anyway aren awesome back bad best better both
    bye carry cool continue correct couldn didn doesn done each either else enough even ever every everything exactly
    fine go goes going gone gonna good got great guess hello hey hi hmm idea instead isn keep lgtm look looked looking
    looks lol makes many maybe mean much must never nice nope nothing oh once ones only perfect pls pretty probably
    proceed quite rather right said same say see seem seems sense shouldn sorry sounds still stuff such sure though
    thought thx tried try trying understand wait wasn well without won wow wrong yeah yep yet
""")

# These could turn up in a prompt or a lesson about anything.
EVERYDAY = words("""
    above add app apply approach ask available bit break broken bug call case change check clean clear close code
    command comment complete create current data day default delete detail different directory display down edit end
    error example existing explain fail failure feature few file find finish first fix folder follow full function
    get give handle happen help implement improve include information issue item last later leave left less line list
    little long make method minute missing most move name new next number off old open option otherwise output over
    own page part pass path people place plan point possible print problem project put question read ready reason
    remove repo repository result return review run second send set show simple since small specific start step stop
    summary support take task text three time today two type under until update use used user using value
    version view work write yesterday
""")


def content_words(text: str) -> list[str]:
    """The distinct words of a text that say something, in order."""
    return [
        word
        for word in terms.words(text)
        if word not in terms.STOPWORDS and word not in FILLER and (len(word) > 1 or not word.isascii())
    ]
