"""What a page without data looks like. These words are stored, as an incident's detail."""

ROBOT_CHECK = "a robot check"
LOGIN_FORM = "a login form"
NOT_FOUND = "a 'not found' page"
NO_RESULTS = "an empty result"
EMPTY = "an empty page"
EMPTY_OR_NOT_FOUND = f"{EMPTY} or {NOT_FOUND}"
CONSENT_WALL = "a consent wall"
CONSENT_OR_CHECK = f"{CONSENT_WALL} or {ROBOT_CHECK}"
FILLED_BY_SCRIPT = "a page that a script fills in"
NOTICE = "an error or an empty result"
BLOCKS = (ROBOT_CHECK, LOGIN_FORM, CONSENT_WALL, CONSENT_OR_CHECK)
