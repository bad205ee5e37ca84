"""The runner lends a checkout to each job, and makes a further one only when jobs run at the same time."""

from pathlib import Path

import pytest

from kit.project import GREEN


@pytest.mark.fast
@pytest.mark.parametrize("is_parallel", [False, True])
def test_checks_run_at_once_only_with_parallel_tests(repository, is_parallel):
    """Each check notes its folder, and then waits a while for the other to start."""
    project = repository({"data": "1\n"})
    log = project.root / "log"
    wait = f"for i in $(seq {100 if is_parallel else 5}); do [ $(wc -l < {log}) = 2 ] && break; sleep .05; done"
    script = f"pwd >> {log}; {wait}; wc -l < {log} > {log}.$1\n"
    settings = f'test = "test -s data"\nparallel-tests = {str(is_parallel).lower()}\n'
    project.commit(
        {"meet.sh": script, ".dietrich.toml": f'{settings}checks = {{a = "sh meet.sh a", b = "sh meet.sh b"}}'}
    )
    assert project.check({"data": "2\n"}).code == GREEN
    assert len(set(log.read_text().splitlines())) == (2 if is_parallel else 1)
    assert int(Path(f"{log}.a").read_text()) == (2 if is_parallel else 1)
