import re
import shlex


def printed(subcommand, *texts):
    """The words of a command, as a log line or the command itself told the user to run it."""
    return shlex.split(re.search(rf"scrapy selfheal ({subcommand} [^`\n]*)", "\n".join(texts))[1])
