"""Finds where a CI job can get Dietrich. No package index has him, so he is never installed by name."""

import json
import re
from importlib.metadata import distribution
from urllib.parse import urlsplit


def of_this_install() -> str:
    """Return the git URL and commit that pip installed him from, if a job can fetch that. Credentials are left out."""
    record = json.loads(distribution("dietrich").read_text("direct_url.json") or "{}")
    control = record.get("vcs_info", {})
    url = urlsplit(record.get("url", ""))
    if control.get("vcs") != "git" or url.scheme not in ("https", "http", "ssh"):
        return ""
    host = url.netloc.rpartition("@")[2]
    # A job has no key for SSH, and forges serve the same path over HTTPS.
    site = f"https://{url.hostname}" if url.scheme == "ssh" else f"{url.scheme}://{host}"
    folder = f"#subdirectory={record['subdirectory']}" if "subdirectory" in record else ""
    found = f"git+{site}{url.path}@{control['commit_id']}{folder}"
    return found if re.fullmatch(r"[\w+:/@.~%#=-]+", found) else ""  # It goes into a shell command.


def advice(source: str) -> str:
    if source:
        return f"The job installs Dietrich from {source}. If that needs a login, set the CI variable DIETRICH_SOURCE."
    return "Set the CI variable DIETRICH_SOURCE to where pip finds Dietrich: git+https://HOST/OWNER/dietrich@COMMIT."
