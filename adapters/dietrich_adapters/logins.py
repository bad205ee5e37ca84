"""Where other programs keep a user's logins, and in which forms."""

import re

FILES = (
    ".netrc .pgpass .git-credentials .config/git/credentials .my.cnf .docker/config.json .aws/credentials "
    ".config/gh/hosts.yml .config/glab-cli/config.yml"
)
VARIABLES_WITH_PATHS = (
    "NETRC",
    "PGPASSFILE",
    "NPM_CONFIG_USERCONFIG",
    "npm_config_userconfig",
    "PIP_CONFIG_FILE",
)
PASSWORDS_OUTSIDE_ASSIGNMENTS = (
    re.compile(r'(?<!\S)password\s+(?![=:]\s)(?:"((?:\\.|[^"\\])*)"|(\S+))'),  # .netrc
    re.compile(r"(?m)^(?:(?:\\.|[^\s:\\])+:)(?:\d+|\*):(?:(?:\\.|[^\n:\\])+:){2}(.+?)\r?$"),  # .pgpass
    re.compile(r"<(?:password|passphrase|master)>\s*([^<]*?)\s*<"),  # Maven
    re.compile(r"""(?:BUNDLE_\w+__\w+|npmAuthIdent): ["']?(?:[^\s:]*:)?([^\s"']+)"""),  # Bundler and Yarn
)
ADDRESS_BEFORE_A_NAME = re.compile(r"(?m)^[ \t]*//[^=\n]*:")  # npm
