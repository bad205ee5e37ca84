"""One filter keeps the user's secrets out of all that Dietrich shows, stores, sends or commits."""

import pytest

from kit.project import GREEN, RED, WRONG_CALL
from kit.till import BOTCH, FIX, GOOD, SOURCE, SUITE, TESTS

SECRET = "correct-horse-battery"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def all_that_left(project, *results):
    stored = b"".join(file.read_bytes() for file in project.path.glob(".git/dietrich/ledger.db*"))
    committed = project.git("log", "--branches", "-p")
    return "".join([*(done.said for done in results), *project.briefs(), stored.decode("latin-1"), committed])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".env", f"DB_PASS={SECRET}\n"),
        (".env", f'\ufeff# saved on Windows\r\nexport STRIPE="{SECRET}" # live\r\n'),
        (".env", f"DATABASE_URL=postgres://till:{SECRET}@db/till\n"),
        ("local_settings.json", f'{{"host": "db", "api-key": "{SECRET}"}}'),
        ("local_.key", f"{SECRET}\n"),
    ],
)
def test_the_values_of_a_carried_file_stay_put(buggy, name, content):
    leak = f"850, open({name!r}, encoding='utf-8').read().replace('@', ' ')"
    buggy.commit({".dietrich.toml": f"carry = '{name}'\n", TESTS: SUITE.replace("850", leak)})
    buggy.write({name: content})
    done = buggy.run(BOTCH, FIX, task=f"fix the sums, the password is {SECRET}")
    assert done.code == GREEN
    assert "AssertionError" in buggy.briefs()[1]
    assert SECRET not in all_that_left(buggy, done, buggy.dietrich("log"), buggy.dietrich("show", "--json"))


@pytest.mark.fast
@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "DEPLOY_TOKEN"])
def test_a_change_that_holds_one_of_the_users_secrets_is_red(buggy, env, name):
    env[name] = SECRET
    done = buggy.run({"write": {SOURCE: f"{GOOD}KEY = '{SECRET}'\n"}})
    assert buggy.refused(done, RED) == {"credential"}
    assert SECRET not in all_that_left(buggy, done)


def test_a_default_that_the_repository_holds_is_no_secret(buggy):
    buggy.commit({"compose.yml": "POSTGRES_PASSWORD: postgres\n", ".env": "DB_PASSWORD=postgres\n"})
    assert buggy.run({"write": {SOURCE: f"{GOOD}# for postgres\n"}}, task="fix the sums for postgres").code == GREEN
    assert "sums for postgres" in buggy.briefs()[0]


def test_a_credential_in_a_setting_is_neither_shown_nor_stored_and_still_used(buggy):
    buggy.write({".dietrich.toml": f"test = 'echo {TOKEN} | grep -q ^ghp_ && make test'\n"})
    first = buggy.run(BOTCH)
    buggy.cast(work=[FIX, FIX])
    resumed = buggy.dietrich("resume", "--json")
    assert resumed.code == GREEN
    assert TOKEN not in all_that_left(buggy, first, resumed, buggy.dietrich("config"))


def test_include_dirty_commits_no_credential(buggy):
    buggy.write({"deploy.env": "REGION=eu\n", "notes.txt": TOKEN, "mine.txt": "mine\n"})
    done = buggy.run(FIX, flags=["--include-dirty"])
    assert buggy.git("diff", "--name-only", "HEAD", done.json["commit"]).split() == ["mine.txt", SOURCE]
    assert "deploy.env, notes.txt" in " ".join(done.json["not_checked"])
    buggy.write({"README.md": TOKEN})
    assert buggy.run(FIX, flags=["--include-dirty"]).code == WRONG_CALL


def test_ordinary_settings_are_no_secrets(buggy):
    settings = (
        "POSTGRES_PASSWORD=postgres\nNEXTAUTH_URL=http://localhost:3000\nAUTH_PROVIDER=keycloak\nDB_PASS=sunshine\n"
    )
    words = "postgresql, keycloak and sunshines at http://localhost:3000"
    buggy.write({".env": settings})
    assert buggy.run({"write": {SOURCE: f"{GOOD}# {words}\n"}}, task=words).code == GREEN
    assert words in buggy.briefs()[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".git-credentials", "https://a:b@host"),
        ("prod.tfvars", f'db_password = "{SECRET}"'),
        ("keys.py", f"API_KEY = '{SECRET}'"),
    ],
)
def test_include_dirty_knows_the_usual_files_with_passwords(buggy, name, content):
    buggy.write({name: content, "mine.py": "token = read_token()\nsort_key = 'created_at'\n"})
    done = buggy.run(FIX, flags=["--include-dirty"])
    assert buggy.git("diff", "--name-only", "HEAD", done.json["commit"]).split() == ["mine.py", SOURCE]
