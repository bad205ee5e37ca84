"""One filter keeps the user's secrets out of all that Dietrich shows, stores, sends or commits."""

import base64
import json
import os
import sqlite3
from contextlib import closing
from urllib.parse import quote, quote_plus

import pytest

from dietrich_adapters import secrets
from kit import released
from kit.project import GREEN, RED, WRONG_CALL
from kit.till import BOTCH, FIX, GOOD, SOURCE, SUITE, TESTS

SECRET = "correct-horse-battery"
KEY = "Zq7mK2vX?>w9Lp4R ~tY8n/B3cD6fH1jS5gA0"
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


class TestOtherFormsOfAValue:
    @pytest.fixture(autouse=True)
    def known(self, monkeypatch):
        monkeypatch.setattr(secrets, "_known", {})
        secrets.hide({"A_KEY": KEY, "B_KEY": "my-development-passphrase", "C_KEY": "shop-live-api03-x8Kq2Zr7Lm4Vt9Ws"})

    @pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
    @pytest.mark.parametrize("before", [0, 1, 2, 40])
    def test_base64(self, encode, before):
        encoded = encode(f"{'u' * before}{KEY}!".encode()).decode()
        left = secrets.scrub(encoded, "*").replace("*", "").replace("\n", "")
        assert len(left) <= before * 4 // 3 + 7

    @pytest.mark.parametrize("form", [quote(KEY), quote_plus(KEY), KEY.encode().hex(), KEY[:12], KEY[7:22], KEY[-12:]])
    @pytest.mark.parametrize("indent", range(5))
    def test_encoded_or_in_part(self, form, indent):
        assert secrets.scrub(f"{' ' * indent}<{form}>").strip() == "<[A_KEY]>"

    def test_shortened(self):
        assert secrets.scrub(f"'{KEY[:10]}...{KEY[-10:]}'") == "'[A_KEY]...[A_KEY]'"
        assert secrets.scrub("'my-developme...nt-passphrase'") == "'[B_KEY]...[B_KEY]'"

    def test_a_key_of_small_letters(self):
        secrets.hide({"D_KEY": "qhzkwvnrtpxbmcjdlfgsyuaeoi"})
        assert secrets.scrub("qhzkwvnrtpxb") == "[D_KEY]"

    def test_ordinary_text_stays(self):
        words = "In development, a passphrase or a key like shop-live-api03-... will do."
        assert secrets.scrub(words) == words

    def test_json_stays_valid(self):
        assert json.loads(secrets.scrub(json.dumps(f"\n{KEY[-15:]}"))) == "\n[A_KEY]"


def test_the_logins_in_the_home_folder(sound):
    def encoded(value):
        return base64.b64encode(value.encode()).decode()

    words = [os.urandom(5).hex() + "Z" for _ in range(9)]
    files = {
        ".netrc": f'# The password follows.\nmachine a login margarethe password {words[0]}\nmachine b\n password "{words[1]} x"',
        ".pgpass": f"db:5432:*:margarethe:{words[2]}\\:x\n",
        ".git-credentials": f"https://margarethe:{words[3]}%40x@forge.invalid\n",
        ".pypirc": f"[pypi]\nusername = __token__\npassword = {words[4]}\n",
        ".npmrc": f"//npm.invalid:4873/:_authToken={words[5]}\n_auth={encoded('margarethe:' + words[6])}\n",
        ".m2/settings.xml": f"<!-- password follows. --><password>{words[7]}</password>",
        ".bundle/config": f'BUNDLE_GEMS__INVALID: "margarethe:{words[8]}"\n',
    }
    sound.write({f"{sound.env['HOME']}/{name}": content for name, content in files.items()})
    ordinary = "margarethe follows. __token__ forge.invalid"
    leak = f"{words[1]} x {words[2]}:x {words[3]}@x {words[0]} {' '.join(words[4:])} {ordinary}"
    sound.write({"../leak": leak})
    done = sound.check({SOURCE: f"{GOOD}raise ValueError(open({str(sound.root / 'leak')!r}).read())\n"})
    assert ordinary in done.said
    assert [word for word in words if word in done.said] == []


def test_the_ledger_of_the_first_release_is_cleaned(repository):
    old = released.restore(repository({}))
    file = old.path / ".git/dietrich/ledger.db"
    leak = f"{TOKEN} {SECRET}"
    with closing(sqlite3.connect(file, isolation_level=None)) as db:  # While this is open, the WAL stays.
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("UPDATE runs SET record = json_set(record, '$.task', ?1, '$.settings.setup', ?1)", [leak])
        db.execute("UPDATE events SET text = text || ' ' || ?", [leak])
        db.execute("UPDATE orders SET text = ?", [leak])
        for key in ("round/v1/0/1", "cached", "deleted"):
            db.execute("INSERT INTO results VALUES (?, 0, ?)", [key, json.dumps({"output": f"\n{leak}" * 999})])
        db.execute("DELETE FROM results WHERE key = 'deleted'")
        counts = "SELECT (SELECT count(*) FROM runs), (SELECT count(*) FROM events), (SELECT count(*) FROM orders)"
        before = db.execute(counts).fetchall()

        def stored():  # Closing the file in this process would release the connection's locks.
            return old.call("sh", "-c", "cat .git/dietrich/ledger.db* | tr -cd '[:print:]'").out

        assert old.dietrich("status").code == GREEN
        assert TOKEN not in stored()
        assert SECRET in stored()
        old.write({".env": f"DB_PASSWORD={SECRET}\n"})
        assert old.dietrich("status").code == GREEN
        assert SECRET not in stored()
        assert db.execute(counts).fetchall() == before
        assert db.execute("SELECT DISTINCT record ->> '$.settings.setup' FROM runs").fetchall() == [
            ("[hidden secret] [hidden secret]",)
        ]
    assert old.dietrich("show", "1", "--json").json["task"] == "[credential] [DB_PASSWORD]"
